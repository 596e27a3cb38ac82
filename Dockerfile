FROM python:3.11-slim-bookworm

# ffmpeg cuts the clips that yt-dlp downloads. torch's wheels bring their own CUDA.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ffmpeg \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY vidmt /source/vidmt
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[ray,s3]'

# The workspace's owner on the host. The folders exist so that their volumes are this user's.
ARG USER_ID=1000
RUN useradd --create-home --uid "$USER_ID" vidmt \
 && install --directory --owner vidmt /home/vidmt/.cache /home/vidmt/.prefect
USER vidmt
WORKDIR /home/vidmt

CMD ["vidmt", "--help"]
