"""From source to audited wheels and native packages. Routes differ only in where a job runs."""
