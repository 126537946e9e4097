FROM harness-base

# The crates are those that the exercises' own Cargo.toml files name.
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev rustc-web cargo-web \
        librust-anyhow-dev librust-rand-dev librust-thiserror-dev librust-time-dev \
    && rm -rf /var/lib/apt/lists/*
RUN mkdir /.cargo && printf '%s\n' '[source.crates-io]' 'replace-with = "debian"' \
    '[source.debian]' 'directory = "/usr/share/cargo/registry"' > /.cargo/config.toml
