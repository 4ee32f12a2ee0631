# Two replicas of a hub on one machine, with all that they need. See docs/team/deploying.md.
name: provevi

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-bucket-keys: &bucket-keys
  AWS_ACCESS_KEY_ID: hub
  AWS_SECRET_ACCESS_KEY: ${BUCKET_SECRET:?make one with openssl rand -hex 32}

x-replica: &replica
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}
  command: [serve, --host, 0.0.0.0, --behind-proxy, --public-url, "${HUB_URL:?such as https://hub.example.com}"]
  environment:
    <<: *bucket-keys
    AWS_ENDPOINT_URL_S3: http://s3:8333
    PGPASSWORD: &database-password ${DATABASE_PASSWORD:?make one with openssl rand -hex 32}
    PROVEVI_HUB_BUCKET: s3://provevi
    PROVEVI_HUB_DATABASE_URL: postgresql://hub@postgres/provevi
    PROVEVI_HUB_KEY: ${HUB_KEY:?make one with openssl rand -hex 32}
  init: true
  read_only: true
  tmpfs: [/tmp]
  networks: [replicas, storage]
  depends_on:
    postgres: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  hub-1: *replica
  hub-2: *replica

  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    command: [postgres, -c, max_connections=300, -c, max_locks_per_transaction=1024]
    environment:
      HUB_PASSWORD: *database-password
      POSTGRES_PASSWORD: ${DATABASE_ADMIN_PASSWORD:?make one with openssl rand -hex 32}
    shm_size: 256m
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./database.sql:/docker-entrypoint-initdb.d/database.sql:ro
    networks: [storage]
    healthcheck:
      # Over TCP, as the server that runs database.sql listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 5s
      start_period: 60s

  s3:
    <<: *confined
    image: chrislusf/seaweedfs:4.18
    user: "1000:1000"
    entrypoint: [weed]
    # Its other parts ask for no password, so they stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment: *bucket-keys
    volumes: ["s3:/data"]
    networks: [storage]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s

  proxy:
    <<: *confined
    image: caddy:2
    user: "1000:1000"
    cap_add: [NET_BIND_SERVICE] # The image's program has it as a file capability.
    read_only: true
    tmpfs: ["/config:uid=1000", "/data:uid=1000"]
    ports: ["443:8443"]
    volumes: ["./Caddyfile:/etc/caddy/Caddyfile:ro"]
    secrets: [certificate, key]
    networks: [outside, replicas]
    depends_on:
      hub-1: {condition: service_healthy}
      hub-2: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/"]
      interval: 10s

networks:
  outside:
  replicas: {internal: true}
  storage: {internal: true}

volumes:
  postgres:
  s3:

secrets:
  certificate: {file: ./fullchain.pem}
  key: {file: ./privkey.pem}
