FROM debian:12-slim
WORKDIR /app
COPY visits.log replies.json ./
