"""Where secrets stand in an agent's work, at `§`, and the ways in which tools show such text."""

import json
import re

from benchmarks.secret_shapes import PASSWORDS, QUOTED_PASSWORDS, TOKENS

# No name here gives a key away, so only its own shape can.
ANYWHERE = [
    "§",
    "Try it with §.",
    "Use `§` for now",
    "REGION=eu\nUPSTREAM=§\nDEBUG=1",
    "upstream:\n  value: §\n  retries: 3",
    '{"upstream": "§", "retries": 3}',
    "client = Client('§')",
    "./deploy.sh staging § --verbose",
    "GET https://example.com/v1/items?k=§&page=2 200",
    "https://example.com/login?next=%2Fv1%3Fk%3D§",
    "id,owner,value\n7,dev1,§",
    "<value>§</value>",
    "Error: 401 (§) was refused",
    "found \x1b[1;32m§\x1b[0m",
]
PRIVATE_KEYS = ["§", "$ cat id_deploy\n§\n$ ls", 'SIGNER="§"\nDEBUG=1', "key = '''§'''"]

# A kind, the shapes of its values, and their places.
NAMED = [
    (
        "password",
        PASSWORDS,
        [
            "DATABASE_URL=postgresql://app:§@db.internal:5432/shop?sslmode=require",
            "connecting to mongodb+srv://app:§@cluster0.example.net/shop",
            "broker: amqp://app:§@localhost/",
            "redis://:§@cache:6379/0",
            "origin\thttps://dev1:§@git.example.com/shop.git (fetch)",
            "app:§@tcp(127.0.0.1:3306)/shop",
            "curl -fsS -u admin:§ https://example.com/api",
            "mysql -h db -uroot -p§ shop",
            "sshpass -p § ssh deploy@host",
            "docker login -u dev1 -p § registry.example.com",
            "redis-cli -h cache -a § ping",
            "machine api.example.com\n  login dev1\n  password §",
            "db.internal:5432:shop:app:§",
            "localhost:6432:*:app:§",
            "*:*:*:app:§",
            "bind 127.0.0.1\nrequirepass §\nmaxmemory 1gb",
        ],
    ),
    (
        "password",
        QUOTED_PASSWORDS,
        [
            "curl --user 'admin:§' https://example.com/api",
            "mysqldump -u root -p'§' shop",
            "sshpass -p '§' scp a.txt deploy@host:",
            "echo '§' | sudo -S systemctl restart shop",
            "echo '§' | docker login -u dev1 --password-stdin",
            "printf '%s' '§' | docker login -u dev1 --password-stdin",
            "CREATE ROLE app WITH LOGIN PASSWORD '§';",
            "CREATE USER 'app'@'%' IDENTIFIED BY '§';",
        ],
    ),
    (
        "authorization",
        TOKENS,
        [
            'curl -H "Authorization: Bearer §" https://example.com',
            "> GET /v1 HTTP/2\n> authorization: Basic §\n> accept: */*",
            "Proxy-Authorization: Basic §",
            "headers = {'Authorization': 'Token §'}",
            '{"headers": {"authorization": "Bearer §"}}',
            'req.Header.Set("Authorization", "Bearer §")',
            "map[Accept:[*/*] Authorization:[Bearer §]]",
            "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20§",
        ],
    ),
    (
        "cookie",
        TOKENS,
        [
            "> Cookie: theme=dark; sid=§",
            "< set-cookie: sid=§; Path=/; HttpOnly",
            "curl -H 'cookie: sid=§' https://example.com",
            "curl -b 'sid=§; theme=dark' https://example.com",
            '{"headers": {"Cookie": "sid=§"}}',
            "headers: { cookie: 'sid=§' }",
        ],
    ),
    (
        "secret",
        PASSWORDS,
        [
            "DB_HOST=db\nDB_PASSWORD=§\nDB_PORT=5432",
            "PGPASSWORD=§ psql -h db",
            "docker run -e MYSQL_ROOT_PASSWORD=§ mysql:8",
            "environment:\n  - POSTGRES_PASSWORD=§",
            "database:\n  user: app\n  password: §\n  pool: 5",
            "env:\n  - name: SMTP_PASSWORD\n    value: §",
            "[client]\nuser = app\npassword = §",
            "spring.datasource.password=§",
            "Server=db;User Id=app;Password=§;Encrypt=true",
            "jdbc:postgresql://db/shop?user=app&password=§&ssl=true",
            "level=debug user=app password=§ msg=connecting",
            "<server><password>§</password></server>",
            "deploy --password § --yes",
            "helm install shop --set auth.password=§",
            "ENV ADMIN_PASSWORD §",
            "password: ${DB_PASSWORD:-§}",
        ],
    ),
    (
        "secret",
        QUOTED_PASSWORDS,
        [
            "export DB_PASSWORD='§'",
            'declare -x SMTP_PASS="§"',
            "SECRET_KEY = '§'",
            '[database]\npassword = "§"',
            '{\n  "user": "app",\n  "password": "§"\n}',
            "connect(host='db', password='§')",
            "{'USER': 'app', 'PASSWORD': '§'}",
            'Config{User: "app", Password: "§"}',
            "const dbPassword = `§`;",
            '<add key="DbPassword" value="§" />',
        ],
    ),
    (
        "secret",
        TOKENS,
        [
            "AWS_SECRET_ACCESS_KEY=§",
            "[default]\naws_secret_access_key = §",
            "export MAPS_KEY=§",
            "API_KEY_2=§",
            "github.com:\n    oauth_token: §",
            "users:\n- user:\n    token: §",
            '{"access_token":"§","expires_in":3600}',
            '{\n  "SessionToken": "§"\n}',
            'const apiKey = "§";',
            "curl -H 'X-Api-Key: §' https://example.com",
            "curl -d 'grant_type=client_credentials&client_secret=§' https://example.com",
            "GET /v1/items?api_key=§&page=2 200",
            "https://shop.example.net/a.zip?sv=2024&sig=§",
            "//registry.example.com/:_authToken=§",
            "cli login --token §",
            "set -x DEPLOY_TOKEN §",
            "aws configure set aws_secret_access_key §",
            "Your API key is §",
            "API key: §",
            "The token is §.",
            "**Token:** `§`",
        ],
    ),
]


def _each_line(form):
    return lambda text: "\n".join(
        form.format(number, line) for number, line in enumerate(text.split("\n"), 8)
    )


def _as_go_encodes(text):
    return re.sub("[<>&]", lambda match: f"\\u{ord(match[0]):04x}", json.dumps({"out": text}))


def _as_grep_colours(text):
    """It marks the word that was searched for, which may be a part of the name."""
    marked = re.sub(r"(?i)password|token|secret(?!_)", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", text)
    return _each_line("\x1b[32m\x1b[K{}\x1b[m\x1b[K\x1b[36m\x1b[K:\x1b[m\x1b[K{}")(marked)


VIEWS = {
    "plain": str,
    "CRLF": lambda text: text.replace("\n", "\r\n") + "\r\n",
    "fenced": lambda text: f"Here it is:\n\n```\n{text}\n```\n",
    "cat -n": _each_line("{:6}\t{}"),
    "file read": _each_line("{:6}→{}"),
    "grep -n": _each_line("deploy/shop.conf:{}:{}"),
    "grep in colour": _as_grep_colours,
    "diff": lambda text: "@@ -0,0 +1,4 @@\n" + _each_line("+{1}")(text),
    "diff in colour": _each_line("\x1b[31m-{1}\x1b[m"),
    "service log": _each_line("web-1  | {1}"),
    "CI log": _each_line("2026-09-01T10:00:{:02}.1234567Z {}"),
    "journal": _each_line("Sep 01 10:00:{:02} host shop[812]: {}"),
    "JSON": lambda text: json.dumps({"stdout": text, "code": 0}),
    "JSON in JSON": lambda text: json.dumps({"body": json.dumps({"text": text})}),
    "Go's JSON": _as_go_encodes,
    "PHP's JSON": lambda text: json.dumps([text]).replace("/", "\\/"),
    "Python's repr": lambda text: f"CompletedProcess(returncode=0, stdout={text!r})",
}
