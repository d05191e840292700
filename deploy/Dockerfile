# From the repository's root: docker build -f deploy/Dockerfile -t toolspool .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock README.md ./
COPY .cargo .cargo
COPY crates crates
COPY dev dev
RUN cargo build --locked --release --package toolspool --features shared-store

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home toolspool
COPY --from=build /source/target/release/toolspool /usr/local/bin/
USER 10001
ENV TOOLSPOOL_LISTEN=0.0.0.0:8787
EXPOSE 8787
ENTRYPOINT ["toolspool"]
CMD ["gateway"]
