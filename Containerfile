FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin work-agent --bin work-webhook \
    && image/make-root target/release /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="kubework" \
      org.opencontainers.image.description="The ManifestWork agent and admission webhook" \
      org.opencontainers.image.licenses="Apache-2.0"
USER 65532:65532
# No ENTRYPOINT: Open Cluster Management's Deployment passes the program as its first argument.
CMD ["/work-agent", "--help"]
