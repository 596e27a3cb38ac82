# A Prefect server on PostgreSQL, with workers for one workspace. See docs/deployment.md.
name: vidmt

x-quiet: &quiet
  DO_NOT_TRACK: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"

x-image: &image
  build:
    context: .
    args:
      USER_ID: ${VIDMT_USER_ID:-1000}
  init: true

x-client: &client
  <<: *image
  environment:
    <<: *quiet
    PREFECT_API_URL: http://server:4200/api
    PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}
    PREFECT_WORKER_WEBSERVER_HOST: 127.0.0.1
    PREFECT_WORKER_WEBSERVER_PORT: "8080"
    # Passed on if they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_ENDPOINT_URL:
  volumes:
    - ${VIDMT_WORKSPACE:?name the folder with vidmt.toml}:/workspace
    - models:/home/vidmt/.cache

x-worker: &worker
  <<: *client
  restart: unless-stopped
  depends_on:
    register:
      condition: service_completed_successfully
  healthcheck:
    test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:8080/health').raise_for_status()"]
    interval: 30s
    start_period: 60s

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_DB: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, prefect]
      interval: 5s
      start_period: 30s

  server:
    <<: *image
    restart: unless-stopped
    command: prefect server start --host 0.0.0.0 --port 4200
    environment:
      <<: *quiet
      PREFECT_SERVER_DATABASE_DRIVER: postgresql+asyncpg
      PREFECT_SERVER_DATABASE_HOST: database
      PREFECT_SERVER_DATABASE_PORT: "5432"
      PREFECT_SERVER_DATABASE_NAME: prefect
      PREFECT_SERVER_DATABASE_USER: prefect
      PREFECT_SERVER_DATABASE_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?choose a password for Prefect}
      # Kept in memory, a restarted server's leases would hold its deployments' turns for ever.
      PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE: prefect.server.concurrency.lease_storage.filesystem
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/vidmt/ui # the default is not this user's to write
    volumes:
      - server:/home/vidmt/.prefect
    ports:
      - 127.0.0.1:4200:4200
    depends_on:
      database:
        condition: service_healthy
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      start_period: 120s

  register:
    <<: *client
    command: vidmt deploy -C /workspace
    depends_on:
      server:
        condition: service_healthy

  # With the profile, this registers again, with the stages that need a GPU in their own pool.
  register-gpu:
    <<: *client
    profiles: [gpu]
    command: >-
      vidmt deploy -C /workspace
      --set deployment.extract_pool=vidmt-gpu --set deployment.train_pool=vidmt-gpu
    depends_on:
      register:
        condition: service_completed_successfully

  worker:
    <<: *worker
    command: prefect worker start --pool vidmt --type process --with-healthcheck

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: prefect worker start --pool vidmt-gpu --type process --with-healthcheck
    depends_on:
      register-gpu:
        condition: service_completed_successfully
    shm_size: 2gb # training on several GPUs talks through it
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu, compute, utility, video]  # video is for NVDEC

volumes:
  database:
  models:
  server:
