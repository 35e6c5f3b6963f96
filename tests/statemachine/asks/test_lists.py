"""What the built-in lists and a project's own entries take in. No command here is run."""

import json

import pytest

from phasegate.events.errors import Error
from phasegate.hooks.bash.reach import Reach
from phasegate.hooks.bash.script import Script
from phasegate.statemachine import disk
from phasegate.statemachine.asks import entries
from phasegate.statemachine.asks.lists import LISTS
from phasegate.statemachine.masking import hides_code, masked_whole
from phasegate.statemachine.workflow.load import parse
from phasegate.statemachine.workflow.rules import translate
from tests.support import Repo

FILES = {
    "Makefile": """TWINE ?= python -m twine
TF := terraform -chdir=infra
.PHONY: all
all: build
build:
\tpython -m build
\t@echo "now run make release, or twine upload"
release: build
\t@$(TWINE) upload dist/*
check-release:
\tnpm publish --dry-run
publish:
\tcd web && npm publish
ship:
\t$(MAKE) build
\t-$(MAKE) release
apply:
\t$(TF) apply
plan:
\t$(TF) plan
loop:
\t$(MAKE) loop
images:
\tfor each in a b; do \\
\t  docker push "x/$$each"; \\
\tdone
scripted:
\t./scripts/ship.sh
""",
    "package.json": json.dumps(
        {
            "scripts": {
                "build": "tsc",
                "ship": "npm run build && wrangler deploy",
                "both": "run-s build ship",
                "cut": "changeset publish",
                "publish:docs": "echo docs",
                "vercel": "echo hello",
                "tf": "terraform",
                "postversion": "npm publish",
            }
        }
    ),
    "scripts/ship.sh": '#!/bin/sh\nset -e\n[ -n "$TAG" ] || exit 1\ngo() { helm upgrade web chart; }\ngo\n',
    "scripts/ci.sh": 'case "$1" in\n  test) pytest ;;\n  deploy) kubectl apply -f k8s ;;\nesac\n',
    "scripts/build.sh": 'tsc\nif [ "$SHIP" = 1 ]; then npm publish; fi\n[ -n "$PUSH" ] && docker push x\n',
    "drop.sql": "-- start again\nDROP TABLE users;\n",
    "report.sql": "SELECT 1;\n",
}
GATED = """
yarn npm publish --tag next
npm --workspace api publish
npm -w api publish
pnpm --filter web publish
npm unpublish left@1.0.0
npx lerna publish from-package
bunx @vscode/vsce publish
npx semantic-release
poetry publish --build
uvx twine upload -r testpypi dist/a.whl
uv run --with twine twine upload dist/a.whl
python3 setup.py sdist upload
cargo +nightly publish -p core
gem push a-1.gem
bundle exec rake release
./mvnw -B clean deploy
./gradlew :lib:publish
dotnet nuget push a.nupkg -s x
goreleaser release --clean
podman push quay.io/a/b
docker image push a/b
docker buildx build --push -t a/b .
helm push a.tgz oci://example.org/charts
gh -R a/b release upload v1 a.zip
gh pr merge --auto --squash
gh api -X PUT repos/a/b/pulls/3/merge
gh api repos/a/b/pulls/3/merge --method=PUT -f merge_method=squash
curl -XPUT https://example.org/api/v4/projects/1/merge_requests/3/merge
tea pr merge 3
TF_LOG=debug timeout 600 terraform apply
terraform state rm aws_instance.a
terragrunt run-all apply
aws-vault exec prod -- terraform apply
mise exec -- tofu destroy
direnv exec . terraform apply
docker run --rm -v "$PWD:/w" hashicorp/terraform:1.9 apply
yes | pulumi -C infra destroy
pulumi -s prod up
npx aws-cdk@2 deploy --all
kubectl --kubeconfig a.yaml rollout restart deploy/web
kubectl scale deploy web --replicas=0
kubectl apply --dry-run=none -f a.yaml
kustomize build overlays/prod | kubectl apply -f -
kubectl get pods -o name | xargs kubectl delete
for ns in a b; do kubectl delete ns "$ns"; done
ssh -i key deploy@example.org 'kubectl delete ns web'
helm -n web uninstall web
helm upgrade web chart --version 1.2
ansible-playbook -i hosts site.yml
vercel
vercel deploy --prebuilt
pnpm dlx vercel@latest --prod
pnpm exec wrangler deploy
netlify deploy --prod
fly deploy
firebase deploy --only hosting
gcloud run deploy web --source .
gcloud sql instances delete main
az group delete -n web --yes
aws --profile prod cloudformation deploy --stack-name a
aws dynamodb delete-table --table-name a
aws s3 rb s3://a --force
aws s3 sync build s3://a --delete
gsutil -m rm -r gs://a
dropdb -h localhost app
psql -h db -c "select 1; truncate users"
psql -c 'DELETE FROM users'
psql -f drop.sql
psql < drop.sql
cat drop.sql | psql
echo 'DROP DATABASE a;' | mysql -u root
mysql --execute='drop database a'
docker compose exec -T db psql -U app -c 'DROP SCHEMA public CASCADE'
kubectl exec db-0 -- sh -c "psql -c 'DROP TABLE a'"
mongosh --eval 'db.dropDatabase()'
redis-cli -h cache FLUSHALL
yarn prisma migrate reset
bin/rails db:drop db:create
heroku run rails db:reset
python manage.py flush --noinput
php artisan migrate:fresh --seed
docker volume rm data
docker compose -f dev.yml down -v
sudo docker system prune -a --volumes
make -j4 ship
make publish
make apply
make images
make scripted
npm run ship
yarn ship
pnpm both
npm run cut
npm run tf -- apply
npm version patch
./scripts/ship.sh
sh scripts/ci.sh deploy
./scripts/ship.sh --dry-run
nix develop -c terraform apply
npx gh-pages -d dist
"""
FREE = """
npm publish --help
npm help publish
npm install publish
npm --json view publish
npm run build
npm run publish:docs
npm run vercel
npm run cut -- --dry-run
npm run tf -- plan
npm test
npx semantic-release --dry-run
yarn add vercel
pnpm add -D wrangler
pip install twine
poetry publish --dry-run
cargo package
cargo run -- publish
mvn clean install
./gradlew publishToMavenLocal
./gradlew build
goreleaser release --snapshot --clean
goreleaser check
docker pull a/b
docker buildx build --load .
docker buildx build --push=false .
docker run alpine echo terraform apply
docker compose down
docker compose exec db psql -c 'SELECT 1'
docker volume ls
docker system prune
gh pr merge --help
gh pr merge 3 --disable-auto
gh pr comment 3 --body 'gh pr merge 3'
gh api repos/a/b/pulls/3/merge
gh api -X DELETE repos/a/b/issues/comments/1
gh release view v1
git merge main
git commit -m 'terraform apply'
terraform plan -destroy -out apply
terraform init -upgrade
terraform state list
terraform -help apply
terraform apply -h
terragrunt run-all plan
pulumi up --preview-only
pulumi stack ls
cdk diff
kubectl -n delete get pods
kubectl auth can-i delete pods
kubectl diff -f k8s
kubectl delete pod a --dry-run=server
kubectl rollout status deploy/web
kubectl config set-context dev
kubectl create token default
kubectl exec web -- ls
kubectl logs deploy/web
helm upgrade web chart --dry-run
helm diff upgrade web chart
helm plugin install x
helm repo update
helm dependency update
ansible-playbook site.yml --check
vercel --version
vercel ls
vercel env pull
vercel build --prod
wrangler deploy --dry-run
wrangler dev
fly status
gcloud run services list
gcloud compute instances delete --help
aws s3 rm s3://a/b --dryrun
aws s3 rm help
aws s3 sync s3://a here
aws ec2 describe-instances
psql -c "SELECT * FROM log WHERE q LIKE '%DROP TABLE%'"
psql -c 'DELETE FROM users WHERE id = 1'
psql -f report.sql
psql -l
mysql -e 'SELECT TRUNCATE(1.5, 0)'
sqlite3 :memory: 'create table a(b); drop table a'
redis-cli get flushall-at
npx prisma migrate status
npx prisma generate
bin/rails db:migrate
python manage.py test
ssh example.org 'kubectl get pods'
which vercel
command -v terraform
man terraform apply
rg 'kubectl delete' -- scripts
cat drop.sql
cat scripts/ship.sh
sh -n scripts/ship.sh
chmod +x scripts/ship.sh
shellcheck scripts/ship.sh
pytest -k 'publish or deploy'
rm -rf build
make
make -n release
make check-release
make plan
make loop
sh scripts/ci.sh test
sh scripts/build.sh
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    (repo := Repo(tmp_path_factory.mktemp("commands"))).put(FILES)
    return str(repo.path)


def loaded(*given):
    return parse(
        f"version: 2\ncheckpoints: {{a: }}\ngates:\n  - ask: true\n    run: {json.dumps(given)}\n".encode()
    )


def taken_in(command, folder, *given):
    known = entries.Entries(translate(loaded(*given or [f"@{name}" for name in LISTS])))
    found = Reach(Script(command, folder), known.may_be_in).commands
    paths = [each.path and disk.relative(each.path, folder) for each in found]
    return {
        own
        for each, path in zip(found, paths, strict=True)
        for own in known.taking_in(each.words, path, each.text)
    }


def test_what_cannot_be_undone_is_taken_in(folder):
    assert [each for each in GATED.strip().splitlines() if not taken_in(each, folder)] == []


def test_reading_planning_and_dry_runs_are_free(folder):
    assert [each for each in FREE.strip().splitlines() if taken_in(each, folder)] == []


def test_a_heredoc_counts_as_input_and_not_as_a_command(folder):
    assert taken_in("psql <<'SQL'\nBEGIN;\nDROP TABLE a;\nCOMMIT;\nSQL", folder) == {"@destroy"}
    assert not taken_in("psql <<'SQL'\nDELETE FROM a\n  WHERE id = 1;\nSQL", folder)
    assert not taken_in("cat > NOTES.md <<'END'\nterraform apply\nEND", folder)


@pytest.mark.parametrize(
    ("entry", "gated", "free"),
    [
        ("./scripts/ship.sh", "cd scripts && bash ship.sh now", "cat scripts/ship.sh"),
        ("scripts/*.sh", "make scripted", "./ship.sh"),
        ("ship.sh", "./scripts/ship.sh", "shellcheck scripts/ship.sh"),
        ("ship.sh", "./scripts/ship.sh --help", "./scripts/build.sh"),
        ("make ship", "make build ship", "make build"),
        ("make build", "make -s all", "make plan"),
        ("npm run build", "yarn both", "npm run cut"),
        ("git push --force", "git -C . push origin --force", "git push origin"),
        ("kubectl --context prod", "kubectl get pods --context=prod", "kubectl --context dev get prod"),
        ("python -m tool migrate", "sudo python -m tool migrate", "python -m tool show"),
        ("manage.py migrate", "uv run python manage.py migrate", "python manage.py showmigrations"),
        ("deploy-*", "deploy-web now", "echo deploy-web"),
    ],
)
def test_an_entry_of_the_projects_own(folder, entry, gated, free):
    assert taken_in(gated, folder, entry) == {entry} and not taken_in(free, folder, entry)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("@deplyo", "Did you mean '@deploy'"),
        ("", "must be a piece of text"),
        ("*", "every command"),
        ("--force", "must start with a program"),
        ("ENV=prod ship", "variables are not matched"),
        ("make && make ship", "one command"),
        ("psql -c 'DROP'", "no quotes"),
        ("psql ~(", "no regular expression"),
        ("npm\u00a0publish", "stray space"),
    ],
)
def test_a_bad_entry_is_refused_with_its_line(entry, cause):
    with pytest.raises(Error, match=f"phasegate.yaml:5: .*{cause}"):
        loaded("ship", entry)


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("{run: [ship]}", "nothing would shut"),
        ("{run: [ship], ask: false}", "nothing would shut"),
        ("{run: [], ask: true}", "a gate takes"),
        ("{run: [@deploy], ask: true}", "in quotes"),
        ("{push: [a], needs: a, ask: true}", "`ask` goes with"),
    ],
)
def test_a_gate_that_cannot_work_is_refused(gate, cause):
    with pytest.raises(Error, match=f"phasegate.yaml:3: .*{cause}"):
        parse(f"version: 2\ncheckpoints: {{a: }}\ngates: [{gate}]\n".encode())


def test_the_lists_are_stored_written_out_and_are_sound_entries():
    assert loaded("@merge", "ship")["lists"] == {"merge": LISTS["merge"]}
    for each in (entry for own in LISTS.values() for entry in own):
        entries.check(each)


@pytest.mark.parametrize(
    "command",
    [
        "TWINE_PASSWORD=hunter22 twine upload a",
        "OTHER=hunter22 twine upload a",
        "twine upload -u me -p hunter22 a",
        "npm publish --otp hunter22",
        "psql postgres://me:hunter22@db/app",
        "mysql -phunter22 -e 'drop table a'",
        "helm upgrade web . --set db.password=hunter22",
        "terraform apply -var api_key=hunter22",
        "kubectl create secret generic a --from-literal=b=hunter22",
        "fly secrets set a=hunter22",
        "echo hunter22 | docker login --password-stdin && docker push a",
    ],
)
def test_a_secret_is_masked(command):
    assert "hunter22" not in masked_whole(command) and not hides_code(command)


@pytest.mark.parametrize(
    "command",
    [
        "AWS_PROFILE=prod terraform apply -var replicas=3",
        "kubectl delete secret db -n web",
        "psql -h db <<SQL\nDROP TABLE users;\nSQL",
        "echo 'DROP TABLE users' | psql",
        "cargo publish -p core",
        f"docker push example.org/app@sha256:{'ab12' * 16}",
    ],
)
def test_what_a_command_acts_on_is_not_masked(command):
    assert masked_whole(command) == command


def test_code_that_masking_would_hide_is_noticed():
    assert hides_code('npm publish --token "$(terraform destroy)"')
