r"""The built-in lists of a `run` gate, one entry to a line. A workflow is stored with those that it names.

Beyond a command's leading words, an entry may hold `a|b` for either, `-x` for an option that must be there, `+x` for
a word anywhere, `!x` for one that must not be there, `~regex` for what its arguments or its input must match, and `$`
where no operand may follow. Help and dry runs are free under every entry, so none speaks of them.
"""

_SQL = (
    r"~(^|;)\s*(drop\s+(table|database|schema|keyspace|owned)\b|truncate\s+[^\s(]"
    r"|alter\s+table\s[^;]*\bdrop\s+column\b|delete\s+from\s+\S+?\s*(;|\Z|$(?!\s*(where|using)\b)))"
)
_PULL = r"~/(pulls|merge_requests|pullrequests)/[^/\s]+/merge(?![\w-])"
_WRITES = "-X=PUT|-X=POST|--method=PUT|--method=POST|--request=PUT|--request=POST"
_KUBECTL = "kubectl|oc|kubecolor|microk8s.kubectl"
_TERRAFORM = "terraform|tofu|terragrunt"
_MAVEN, _GRADLE = "mvn|mvnw", "gradle|gradlew"

_PUBLISH = rf"""
npm|pnpm|yarn|bun|deno|jsr|lerna|changeset|np publish|unpublish
npm deprecate
npm dist-tag|dist-tags add|rm
yarn npm publish
yarn workspace * publish
yarn workspaces foreach +publish
pnpm recursive publish
nx release $ !--skip-publish !-d
nx release publish !-d
semantic-release $ !-d
semantic-release publish
release-it !-d !--release-version !--changelog
vsce|ovsx publish|unpublish
twine upload
uv|poetry|pdm|hatch|flit|rye|maturin publish
maturin upload
setup.py +upload
anaconda|conan upload
cargo publish|yank !-n
cargo release -x|--execute
cargo workspaces|ws publish
release-plz release
gem push|yank
rake +release
{_MAVEN} +deploy|deploy:*|release:perform|nexus-staging:release
{_GRADLE} ~(^|:)(publish(?!\w*MavenLocal)\w*|jib|closeAndRelease\w*)$ !-m !help
sbt +publish|publishSigned|+publish|+publishSigned|ci-release|sonatypeRelease
lein deploy
dotnet nuget push|delete
nuget|choco push
mix hex.publish
rebar3 hex publish
dart|flutter pub publish !-n
pod trunk|repo push
cabal|stack|luarocks upload
goreleaser $ !--snapshot !--skip=*publish* !--skip-publish
goreleaser release|publish !--snapshot !--skip=*publish* !--skip-publish
jreleaser release|full-release|deploy
docker|podman|buildah|nerdctl|docker-compose|helm|oras|crane push
docker|podman|nerdctl image|manifest|compose push
docker|depot build|buildx|compose !--push=false --push|--output=*push=true*|-o=*push=true*|--output=type=registry*
docker buildx imagetools create
skopeo copy|sync * docker://*
crane copy|cp
gh|glab release create|new|upload
gh release edit --draft=false
tea release|releases create
ansible-galaxy collection publish
snapcraft upload|release
eas submit|update
fastlane deliver|supply|pilot !download* !init !list
hf|huggingface-cli upload
mcp__*__create_release|mcp__*__publish_package|mcp__*__publish_release|mcp__*__push_image
"""

_MERGE = rf"""
gh|hub pr merge !--disable-auto
glab mr merge|accept
tea pr|pull|pulls merge|m
gt merge
az repos pr create|update --status=completed|--auto-complete=true
aws codecommit merge-pull-request-by-*
gh|glab|hub api {_WRITES} {_PULL}
gh api graphql ~\b(mergePullRequest|enablePullRequestAutoMerge|enqueuePullRequest)\b
curl {_WRITES}|-d|--data|--json !-G !--get {_PULL}
mcp__*merge_pull_request|mcp__*merge_merge_request|mcp__*accept_merge_request|mcp__*merge_pr|mcp__*mergePullRequest
mcp__*__pull_request_write ~"method":\s*"merge"
"""

_DEPLOY = rf"""
{_TERRAFORM} apply|import|taint|untaint|force-unlock
{_TERRAFORM} state rm|mv|push|replace-provider
terragrunt run-all|run|stack +apply !plan
pulumi up|update|import|cancel|watch
pulumi state delete|move|rename
cdk|aws-cdk|cdklocal|cdktf deploy|bootstrap|rollback|watch !--show-template !--no-execute
{_KUBECTL} apply|create|replace|patch|edit|scale|autoscale|expose|run|set !--local !view-last-applied !token
{_KUBECTL} drain|cordon|uncordon|taint|label|annotate !--local !--list
{_KUBECTL} rollout restart|undo|pause|resume
helm install|upgrade|rollback
helmfile apply|sync
kustomize|kapp|skaffold|devspace|garden deploy
skaffold run|apply
argocd app sync|rollback|create|set
flux bootstrap|install|reconcile !--export
istioctl install|upgrade
eksctl create|upgrade|scale
nomad run|stop
nomad job run|stop|revert
docker stack deploy
docker service create|update|scale|rollback
ansible-playbook !--check !-C !--syntax-check !--list-*
kamal deploy|redeploy|setup|rollback
cap * deploy|deploy:rollback
serverless|sls|sst|sam|azd|eb|chalice|zappa|modal deploy !--no-execute-changeset !list
sam sync
azd up|provision !--preview
amplify push|publish
aws cloudformation deploy|create-stack|update-stack|execute-change-set !--no-execute-changeset !--generate-cli-skeleton
aws lambda update-function-*|create-function|publish-version
aws ecs update-service|create-service|deploy
aws deploy create-deployment
aws elasticbeanstalk update-environment
aws ec2 run-instances|stop-instances
aws s3 sync * s3://*
gcloud app|run|functions deploy
gcloud alpha|beta app|run|functions deploy
gcloud run jobs deploy
gcloud run services update|update-traffic|replace
gcloud compute|container|sql instances|clusters create
gcloud deploy releases create|promote
az deployment * create
az webapp|containerapp|functionapp up|deploy|update
az webapp|functionapp deployment source config-zip
func azure functionapp publish
vercel|vc $
vercel|vc deploy|redeploy|promote|rollback|.|./* !status
netlify|ntl|netlify-cli deploy
firebase|firebase-tools deploy
wrangler deploy|publish|rollback
wrangler pages|versions deploy
wrangler d1 migrations apply --remote
fly|flyctl deploy|launch !--build-only !--no-deploy
fly|flyctl secrets set|unset|import !--stage
fly|flyctl scale count|vm|memory
heroku container:release|container:push|releases:rollback|rollback|pipelines:promote|config:set|config:unset|ps:scale
railway up|redeploy
render deploys create
doctl apps create|update|create-deployment
supabase functions deploy
supabase db push !--local
deployctl|convex deploy
git push heroku|dokku !-n
gh-pages -d|--dist !--no-push
mkdocs gh-deploy
mcp__*__deploy|mcp__*__deploy_*|mcp__*__kubectl_apply|mcp__*__install_helm_chart|mcp__*__upgrade_helm_chart
"""

_DESTROY = rf"""
{_TERRAFORM}|pulumi|cdk|aws-cdk|cdktf|helmfile destroy
terragrunt run-all|run|stack +destroy !plan
{_TERRAFORM} workspace delete
pulumi down
pulumi stack rm
{_KUBECTL}|eksctl|sam|kapp|skaffold delete
helm uninstall|delete|del|un
argocd app delete
flux delete|uninstall
serverless|sls|sst|kamal remove
azd down
eb terminate
psql|pgcli|mysql|mariadb|mycli|sqlcmd|clickhouse|clickhouse-client|cqlsh|cockroach|snowsql|usql {_SQL}
sqlite3|duckdb * !:memory: {_SQL}
bq query {_SQL}
wrangler d1 execute --remote {_SQL}
heroku pg:psql {_SQL}
dropdb
mysqladmin|mariadb-admin +drop
pg_restore -c|--clean -d|--dbname
mongo|mongosh ~\.(dropDatabase|drop)\(|\.(deleteMany|remove)\(\s*(\{{\s*\}})?\s*\)
mongorestore --drop
redis-cli|valkey-cli ~^flush(all|db)(\s|$)
prisma migrate reset
prisma db push --force-reset|--accept-data-loss
rails|rake +db:drop|db:drop:*|db:reset|db:purge|db:migrate:reset|db:truncate_all|db:schema:load !RAILS_ENV=test
manage.py|django-admin flush|reset_db
manage.py|django-admin migrate * zero !--plan
artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe
console doctrine:database:drop|doctrine:schema:drop
mix ecto.drop|ecto.reset
alembic downgrade base !--sql
flyway +clean
liquibase +drop-all|dropAll
sequelize|sequelize-cli db:drop|db:migrate:undo:all
typeorm schema:drop
dbmate drop
sqlx|diesel database drop|reset
dotnet ef database drop
supabase db reset
supabase projects delete
turso db destroy
pscale|neonctl|neon database|databases|branch|branches|projects delete
aws s3 rm|rb
aws s3 sync * s3://* --delete
aws * delete-*|terminate-*|purge-*|batch-delete-*|schedule-key-deletion !--generate-cli-skeleton
gsutil|bq|s3cmd rm|rb
gcloud storage rm
gcloud +delete !help !config !topic
az +delete|delete-batch|purge !find !extension
doctl +delete|rm !auth
rclone purge|delete
mc rb
wrangler delete
wrangler d1|r2|kv|pages +delete
vercel|vc rm|remove
netlify|ntl sites:delete
firebase firestore:delete|database:remove
fly|flyctl destroy
fly|flyctl apps|volumes|volume|machine|machines destroy|delete
heroku destroy|apps:destroy|pg:reset|addons:destroy
docker|podman|nerdctl volume rm|remove|prune
docker|podman system prune --volumes
docker|podman compose down -v|--volumes
docker-compose|podman-compose down -v|--volumes
docker stack rm|remove
gh|glab repo|release delete
tea repo|repos delete
gh api -X=DELETE|--method=DELETE ~^/?repos/[^/\s]+/[^/\s]+/?$
mcp__*__delete_repo|mcp__*__delete_repository|mcp__*__delete_bucket|mcp__*__delete_volume|mcp__*__kubectl_delete
mcp__*__drop[-_]database|mcp__*__drop[-_]table|mcp__*__drop[-_]collection|mcp__*__delete_database|mcp__*__delete_project
mcp__*sql*|mcp__*__query|mcp__*__write_query|mcp__*__execute_query|mcp__*__apply_migration {_SQL}
"""

LISTS = {
    name: text.strip().splitlines()
    for name, text in {"publish": _PUBLISH, "merge": _MERGE, "deploy": _DEPLOY, "destroy": _DESTROY}.items()
}
