"""Docker and Podman: engines, images and running containers, whatever they are used for."""
