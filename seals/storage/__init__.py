"""Where a team's blobs lie: an index in the database, and objects in S3 or in local files."""
