version: 1
checkpoints:
  plan: {covers: [/PLAN.md], ignore_ticks: true}
  build:
    evidence:
      tests: {reader: pytest}
gates:
  - {write: ["**", "!/PLAN.md"], needs: plan}
  - {commit: ["*.py"], needs: build}
approvals: [terminal, signed]
approvers:
  - {name: reviewer@example.org, key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA5JEXIWGDVjvqCiNhUrACX8nNgtKyqMKaRKXDE87AK6"}
