# skep and PostgreSQL on one machine, open to that machine alone. docs/operations.md says how to start it.
name: skep

services:
  skep:
    build: .
    # On the host's network skep listens on the host's loopback, as it does outside a container.
    network_mode: host
    # Engines and the server must see the same files at the same path.
    user: ${RUN_AS:?set it in .env to the UID:GID that owns the warehouse}
    environment:
      SKEP_DATABASE_URL: postgres:///skep?host=/var/run/postgresql&user=skep
      SKEP_WAREHOUSE: ${WAREHOUSE:?set it in .env to the absolute path of a directory}
    volumes:
      - socket:/var/run/postgresql
      - type: bind
        source: ${WAREHOUSE}
        target: ${WAREHOUSE}
        bind:
          create_host_path: false
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/readyz"]
      interval: 5s
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    # It has no network. Only the socket leads to it, so there is no password to keep.
    network_mode: none
    command: [postgres, -c, "listen_addresses="]
    environment:
      POSTGRES_USER: skep
      POSTGRES_HOST_AUTH_METHOD: trust
      POSTGRES_INITDB_ARGS: --encoding=UTF8 --locale=C --data-checksums
    volumes:
      - socket:/var/run/postgresql
      - catalog:/var/lib/postgresql/data
    security_opt: ["no-new-privileges:true"]
    healthcheck:
      # A first start runs a short-lived server on the same socket. The lasting one is process 1.
      test: [CMD-SHELL, 'test "$$(head -n 1 "$$PGDATA/postmaster.pid")" = 1 && pg_isready -q -U skep']
      interval: 2s
      start_period: 5m
    restart: unless-stopped

volumes:
  catalog:
  socket:
