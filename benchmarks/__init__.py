"""Runs on third-party projects, which are downloaded when needed. None of this is part of CI."""
