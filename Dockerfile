FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
COPY . /source
# The image's user can't write bytecode there, and would compile every module at each start.
RUN UV_PROJECT_ENVIRONMENT=/opt/sealcase uv sync --project /source --frozen --no-default-groups --no-editable --compile-bytecode

FROM python:3.11-slim-bookworm
# socat is for compose. A witness finds its programs here, so add those that your teams' commands use.
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap git nodejs npm socat \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 sealcase \
    && install -d -o sealcase -m 700 /data
COPY --from=build /opt/sealcase /opt/sealcase
ENV PATH=/opt/sealcase/bin:$PATH SEALCASE_DATA_DIR=/data
USER sealcase
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["sealcase-server"]
CMD ["serve", "--host", "0.0.0.0"]
