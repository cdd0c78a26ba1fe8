FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p anyy

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates git tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home anyy
COPY --from=build /src/target/release/anyy /usr/local/bin/anyy
USER anyy
WORKDIR /home/anyy
VOLUME /home/anyy
EXPOSE 7420
ENTRYPOINT ["tini", "--", "anyy"]
CMD ["gateway", "run", "--listen", "0.0.0.0:7420"]
