# Three gateways behind round robin, with their PostgreSQL and S3, on one machine. See docs/fleet.md.
name: toolspool

x-s3-credentials: &s3-credentials
  AWS_ACCESS_KEY_ID: toolspool
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET:?choose a secret for the S3 server}

services:
  balancer:
    image: nginx:1.28
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    depends_on: [gateway]
    restart: unless-stopped

  gateway:
    build: {context: .., dockerfile: deploy/Dockerfile}
    deploy: {replicas: 3}
    environment:
      <<: *s3-credentials
      AWS_ENDPOINT_URL: http://s3:8333
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      TOOLSPOOL_STORE: postgres://toolspool@postgres/toolspool
      TOOLSPOOL_OBJECTS: s3://toolspool
      TOOLSPOOL_TENANTS: ${TOOLSPOOL_TENANTS:?give each tenant a token, as in acme=TOKEN}
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_started}
    # A gateway exits if its store is not there when it starts.
    restart: unless-stopped
    # Running streams get 30 s to end.
    stop_grace_period: 35s

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: toolspool
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=toolspool]
      interval: 2s
      retries: 30
    volumes: ["ledger:/var/lib/postgresql/data"]
    restart: unless-stopped

  # It takes these credentials as its administrator's, and creates the bucket on the first write.
  s3:
    image: chrislusf/seaweedfs:4.18
    command: [server, -dir=/data, -s3, -master.telemetry=false]
    environment: *s3-credentials
    volumes: ["originals:/data"]
    restart: unless-stopped

volumes:
  ledger:
  originals:
