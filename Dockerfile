FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/crdtrack \
 && /opt/crdtrack/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres]" \
 && /opt/crdtrack/bin/pip uninstall --yes pip setuptools

FROM python:3.11-slim
# ssh refuses to run for a user who has no name.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 1001 --gid 0 --create-home crdtrack
COPY --from=build /opt/crdtrack /opt/crdtrack
# For SQLite. Group 0 may write, since OpenShift picks the user.
RUN mkdir --parents --mode 0770 /data
ENV PATH=/opt/crdtrack/bin:$PATH \
    CRDTRACK_CONFIG=/etc/crdtrack/crdtrack.yaml
USER 1001:0
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["crdtrack"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
