# From the repository's root: docker build -f deploy/Dockerfile -t octrail .

FROM --platform=$BUILDPLATFORM node:22-bookworm AS source
WORKDIR /src
COPY . .
RUN make console-libraries

FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY --from=source /src .
ARG TARGETOS TARGETARCH
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH GOFLAGS="-trimpath -ldflags=-s" make console-libraries build && mkdir -p /empty/data

# BusyBox is there for health checks, and for reading the first admin token.
FROM busybox:1.37-musl
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/octrail /usr/local/bin/
COPY --from=build --chown=65532:65532 /empty/ /var/lib/octrail/
USER 65532:65532
VOLUME /var/lib/octrail
EXPOSE 7420 7421 7422 7423 7423/udp
ENTRYPOINT ["octrail"]
# This refuses to start until it is given TLS and tokens, or OCTRAIL_INSECURE=true.
CMD ["serve", "--data=/var/lib/octrail/data", "--listen=0.0.0.0:7420"]
