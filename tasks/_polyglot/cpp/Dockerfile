FROM harness-base

RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ cmake libboost-date-time-dev libtbb-dev \
    && rm -rf /var/lib/apt/lists/*
