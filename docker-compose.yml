# docs/reference/operators.md describes this set-up. It needs two secrets, in the environment or in a file named .env.
name: sealcase

x-sealcase: &sealcase
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Any other setting comes from here.
  env_file:
    - {path: .env, required: false}
  environment: &environment
    SEALCASE_DATABASE_URL: postgres://sealcase:${POSTGRES_PASSWORD:?set it to a random word of letters and digits}@postgres/sealcase
    SEALCASE_REDIS_URL: redis://redis:6379/0
    SEALCASE_S3_BUCKET: sealcase
    SEALCASE_S3_ENDPOINT: http://s3:8333
    # SeaweedFS answers before a write is on disk, so we flush its folder ourselves.
    SEALCASE_S3_SYNC_DIR: /seaweedfs
    SEALCASE_PUBLIC_URL: ${SEALCASE_PUBLIC_URL:-}
    AWS_ACCESS_KEY_ID: sealcase
    AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?set it to a random word of letters and digits}
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
    s3: {condition: service_started}

services:
  web:
    <<: *sealcase
    command: [serve, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["web:/data", "seaweedfs:/seaweedfs:ro"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://localhost:8000/healthz')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *sealcase
    command: [worker]
    volumes: ["worker:/data", "seaweedfs:/seaweedfs:ro"]
    # It runs other people's code, so it gets no secret that it doesn't need.
    environment:
      <<: *environment
      SEALCASE_SECRET_KEY: ""
      SEALCASE_LOG_SECRET: ""
      SEALCASE_METRICS_TOKEN: ""
      SEALCASE_SMTP_URL: ""
      SEALCASE_OIDC_ISSUER: ""
      SEALCASE_OIDC_CLIENT_ID: ""
      SEALCASE_OIDC_CLIENT_SECRET: ""
      SEALCASE_SSO_ONLY: ""
    # bubblewrap needs no capability and no root, but Docker's defaults forbid three things that it does.
    security_opt:
      - no-new-privileges:true
      - seccomp=unconfined # making a user namespace
      - apparmor=${WORKER_APPARMOR:-unconfined} # mounting inside it; on Ubuntu, see deploy/sealcase-worker.apparmor
      - systempaths=unconfined # mounting a new /proc
    stop_grace_period: 30s

  beat:
    <<: *sealcase
    command: [beat]
    # It signs the log, with the secret that web keeps there.
    volumes: ["web:/data", "seaweedfs:/seaweedfs:ro"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: sealcase
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sealcase]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # The database is the queue, so Redis keeps nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only its S3 API asks for a key. Its other ports don't, not even the gRPC port that opens beside that API and
    # can add keys. So it has no network, and `s3` passes requests to its socket.
    network_mode: none
    command:
      - server
      - -dir=/data
      - -volume.max=0
      - -master.volumeSizeLimitMB=1024
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -s3
      - -s3.localSocket=/data/s3.sock
      - -s3.port.iceberg=0
      - -master.telemetry=false
      - -master.peers=none
    environment:
      AWS_ACCESS_KEY_ID: sealcase
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET}
    volumes: ["seaweedfs:/data"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 60

  s3:
    build: .
    init: true
    restart: unless-stopped
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Our user has the same id as that of SeaweedFS, which owns the socket.
    entrypoint: [socat, -b65536, "TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=128", "UNIX-CONNECT:/seaweedfs/s3.sock"]
    volumes: ["seaweedfs:/seaweedfs:ro"]
    depends_on:
      seaweedfs: {condition: service_healthy}

volumes:
  web:
  worker:
  postgres:
  seaweedfs:
