ARG BUILDER=docker.io/library/rust:1.95-bookworm
FROM $BUILDER AS build
# A folder of the context that holds the servers, already built for the builder's system.
ARG PROGRAMS=""
WORKDIR /source
COPY . .
RUN { [ -n "$PROGRAMS" ] || cargo build --release --locked --bin work-agent --bin work-populator --bin work-webhook; } \
    && image/make-root "${PROGRAMS:-target/release}" /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="kubework" \
      org.opencontainers.image.description="The ManifestWork agent, admission webhook and volume clone populator" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
# No ENTRYPOINT: Open Cluster Management's Deployment passes the program as its first argument.
CMD ["/work-agent", "--help"]
