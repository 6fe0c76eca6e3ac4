# Put POSTGRES_PASSWORD in a file .env beside this one, with any PENCHANT_ settings. See docs/operate/deployment.md.
# It needs Compose 2.24 or later.
name: penchant

x-penchant: &penchant
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }
  environment:
    PENCHANT_DATABASE_URL: postgresql://penchant@postgres:5432/penchant
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in .env, for example to the output of openssl rand -hex 24}
    PENCHANT_REDIS_URL: redis://redis:6379/0
    PENCHANT_SOURCES_FILE: /sources/sources.toml
  volumes:
    - penchant:/data
    - ./sources:/sources:ro
  networks: [default, stores]
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  api:
    <<: *penchant
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "${API_WORKERS:-2}"]
    ports: ["${API_ADDRESS:-127.0.0.1:8000}:8000"]

  worker:
    <<: *penchant
    command: [worker]
    healthcheck: { disable: true } # the image's check asks the API

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: penchant
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [stores]
    healthcheck:
      # Over TCP, since the server that first creates the database listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, penchant]
      interval: 2s
      retries: 30

  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, "60", "1", --maxmemory, "${REDIS_MEMORY:-1gb}", --maxmemory-policy, volatile-lru]
    volumes: ["redis:/data"]
    networks: [stores]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

networks:
  stores: { internal: true }

volumes:
  penchant:
  postgres:
  redis:
