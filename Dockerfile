FROM python:3.11-slim-bookworm

# ffmpeg cuts the clips that yt-dlp downloads. torch's wheels bring their own CUDA.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ffmpeg \
 && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY vidmt /source/vidmt
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[ray,s3]'

# The workspace's owner on the host. The folders exist so that their volumes are this user's.
# The id may be taken, as 0 is, and HOME would then be the other user's.
ARG USER_ID=1000
RUN useradd --create-home --non-unique --uid "$USER_ID" vidmt \
 && install --directory --owner vidmt /home/vidmt/.cache /home/vidmt/.prefect
USER vidmt
ENV HOME=/home/vidmt
WORKDIR /home/vidmt

CMD ["vidmt", "--help"]
