site_name: phasegate
site_dir: .tools/site
use_directory_urls: false
theme: {name: readthedocs, highlightjs: false, navigation_depth: 2}
exclude_docs: |
  *.py
  __pycache__/
extra_css: [site/site.css]
extra_javascript: [site/diagrams.js]
hooks: [docs/site/build.py]
markdown_extensions:
  - toc: {permalink: true}
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - Start here:
      - README.md
      - tutorial.md
      - ideas.md
      - how-to.md
      - auditors.md
  - Everyday work:
      - guides/reviewing.md
      - guides/small-changes.md
      - guides/tests.md
      - guides/long-work.md
      - guides/branches.md
      - guides/your-own-edits.md
      - guides/taking-back.md
      - guides/commands.md
      - guides/several-agents.md
      - guides/troubleshooting.md
  - Setting up:
      - guides/installing.md
      - guides/other-agents.md
      - guides/workflow.md
      - guides/recipes.md
      - guides/checks.md
      - guides/mistaber.md
  - In a team:
      - guides/ci.md
      - guides/forge.md
      - guides/signing.md
      - guides/teams.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/workflow.md
      - reference/files.md
      - reference/lifecycle.md
      - reference/approvals.md
      - reference/evidence.md
      - reference/reviews.md
      - reference/breaches.md
      - reference/asks.md
      - reference/hosts.md
      - reference/setup.md
      - reference/security.md
      - reference/limits.md
      - reference/log-format.md
      - reference/performance.md
      - architecture.md
