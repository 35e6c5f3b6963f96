"""Reviews on a forge: GitHub, Gitea and Forgejo."""
