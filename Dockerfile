# UNTESTED: this file has never been built or run. See docs/install.md.

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags "-s -w -X behest/internal/door/api/wire.release=${VERSION}" -o /behest ./cmd/behest

FROM debian:13-slim
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap ca-certificates && rm -rf /var/lib/apt/lists/* \
	&& useradd --uid 10001 --user-group --home-dir /var/lib/behest --no-create-home --shell /usr/sbin/nologin behest \
	&& install -d -m 700 -o behest -g behest /var/lib/behest
COPY --from=build /behest /usr/bin/behest
USER 10001
ENV BEHEST_HOME=/var/lib/behest
WORKDIR /var/lib/behest
VOLUME /var/lib/behest
EXPOSE 7420
ENTRYPOINT ["behest"]
CMD ["serve", "--listen", "0.0.0.0:7420"]
