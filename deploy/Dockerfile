# From the root of the repository: docker build -f deploy/Dockerfile -t tailrace .
FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2
WORKDIR /src
COPY . .
RUN cargo build --profile dist --locked -p tailrace --features cassandra,mongodb

FROM debian:bookworm-slim
# The certificates are for PostgreSQL with sslmode=verify-full.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /data
COPY --from=build /src/target/dist/tailrace /usr/local/bin/
USER 10001:10001
WORKDIR /data
VOLUME /data
# On this address the server starts only with TAILRACE_ROOT_TOKEN or TAILRACE_NO_AUTH.
ENV TAILRACE_LISTEN=0.0.0.0:3000
EXPOSE 3000
# It finds the server by TAILRACE_LISTEN and TAILRACE_TLS_CERT, so set those as variables and not as flags.
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["tailrace", "health"]
ENTRYPOINT ["tailrace"]
CMD ["serve"]
