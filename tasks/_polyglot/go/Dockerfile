FROM harness-base

# The benchmark has Go 1.21, which Debian 12 has only as a backport.
RUN echo 'deb http://deb.debian.org/debian bookworm-backports main' > /etc/apt/sources.list.d/backports.list \
    && apt-get update \
    && apt-get install -y --no-install-recommends golang-1.21-go \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/usr/lib/go-1.21/bin:$PATH
