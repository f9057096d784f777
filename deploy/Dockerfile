# From the top of the checkout: docker build -f deploy/Dockerfile -t tfbump .
FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags="-s -w" -o /tfbump ./cmd/tfbump

FROM alpine:3.22
RUN apk add --no-cache ca-certificates git gnupg openssh-client tini tzdata \
 && addgroup -g 65532 tfbump \
 && adduser -D -u 65532 -G tfbump tfbump
COPY --from=build /tfbump /usr/local/bin/tfbump
USER 65532:65532
WORKDIR /home/tfbump
EXPOSE 8080
# tini reaps the helpers that git leaves behind, which PID 1 must.
ENTRYPOINT ["/sbin/tini", "--", "tfbump"]
CMD ["--help"]
