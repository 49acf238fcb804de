"""The methods of `Project` that change its file, by subject. Each runs in one transaction."""
