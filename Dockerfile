# The image has no PostgreSQL of its own: give it SKEP_DATABASE_URL and SKEP_WAREHOUSE. See docs/operations.md.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/skep ./cmd/skep

FROM alpine:3.22
COPY --from=build /out/skep /usr/local/bin/skep
USER 10001:10001
EXPOSE 9083 10000 8080
# As anywhere, skep listens on loopback until it is given other addresses, and then asks for users and TLS.
ENTRYPOINT ["skep"]
CMD ["serve"]
