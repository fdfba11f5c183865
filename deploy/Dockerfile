# From the repository's root: docker build -f deploy/Dockerfile -t REGISTRY/gputap:0.1.0 .
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /source
COPY scripts scripts
RUN scripts/setup build
COPY CMakeLists.txt ./
COPY cmake cmake
COPY package package
COPY web web
COPY src src
RUN scripts/build && cmake --build build --target notices && strip --strip-debug build/gputap

FROM ${BASE}
# gputap opens these when it needs them: libcurl for the agent, S3 and webhooks, libpq for
# PostgreSQL, libelf for eBPF and libdw for native stacks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libcurl4 libpq5 libelf1 libdw1 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/build/gputap /usr/local/bin/gputap
COPY --from=build /source/build/NOTICES /usr/share/doc/gputap/NOTICES
COPY LICENSE /usr/share/doc/gputap/LICENSE
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/gputap"]
