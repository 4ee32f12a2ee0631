"""What is removed, what survives, and that neither depends on how a record is escaped.

Key-shaped strings are put together at run time, so that no scanner takes this file for a leak.
"""

import base64
import hmac
import json
import random
import re
import string
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from provevi.errors import ProveviError
from provevi.privacy.escapes import unescape
from provevi.privacy.redactor import Redactor

KEY = b"k" * 32
REDACTOR = Redactor(KEY)
PLACEHOLDER = r"\[REDACTED:[a-z-]+:[0-9a-f]{12}\]"
quick = settings(max_examples=200, derandomize=True, deadline=None, database=None)


def fake(prefix: str, length: int, alphabet: str = "FAKE") -> str:
    return prefix + (alphabet * length)[:length]


def mark(kind: str, secret: str) -> str:
    return f"[REDACTED:{kind}:{hmac.digest(KEY, secret.encode(), 'sha256').hex()[:12]}]"


def redact(text: str, redactor: Redactor = REDACTOR) -> str:
    return redactor.redact(text.encode()).decode()


def nest(text: str, depth: int, encode: Callable[[Any], str] = json.dumps) -> str:
    for _ in range(depth):
        text = encode({"text": text, "input_tokens": 5})
    return text


def overescape(value: Any) -> str:
    """Encode as the libraries do that also escape punctuation."""
    text = json.dumps(value).replace("/", "\\/")
    return re.sub("[=&'<>+]", lambda match: f"\\u{ord(match[0]):04x}", text)


GITHUB = fake("ghp_", 36)
JWT = ".".join([fake("eyJ", 17), fake("eyJ", 30), fake("", 43)])
KEYS = [
    ("anthropic", fake("sk-ant-", 30, "api03-FAKE-KEY-")),
    ("openai", fake("sk-proj-", 160, "FAKE0_")),
    ("api-key", fake("sk-", 48, "a")),
    ("openrouter", fake("sk-or-v1-", 64, "0f")),
    ("hugging-face", fake("hf_", 34, "x")),
    ("groq", fake("gsk_", 52)),
    ("github", GITHUB),
    ("github", fake("github_pat_", 82, "11FAKE_")),
    ("gitlab", fake("glpat-", 20, "x")),
    ("npm", fake("npm_", 36)),
    ("pypi", fake("pypi-", 150, "AgEIcHlwaS5vcmcC")),
    ("docker", fake("dckr_pat_", 27)),
    ("aws", fake("AKIA", 16)),
    ("aws", fake("ASIA", 16, "0")),
    ("google", fake("AIza", 35, "FAKE0")),
    ("google", fake("ya29.", 80)),
    ("azure", fake("abc8Q~", 34)),
    ("digitalocean", fake("dop_v1_", 64, "0f")),
    ("vault", fake("hvs.", 90)),
    ("stripe", fake("sk_live_", 24)),
    ("stripe", fake("whsec_", 32)),
    ("slack", fake("xoxb-", 24, "0000000000-FAKE-FROM-ENV")),
    ("telegram", fake("1234567890:AA", 33)),
    ("sendgrid", fake("SG.", 22) + fake(".", 43)),
    ("jwt", JWT),
]

OPAQUE = fake("", 32, "0a1B")
# A kind, and a text with its secret between « and ».
CONTEXTS = [
    ("password", "mysql://app:«blue-kettle»@db/shop"),
    ("password", "redis://:«p@ss:w0rd»@cache:6379"),
    ("password", "amqp://app:«ab/cd+ef»@broker"),
    ("password", "app:«blue-kettle»@tcp(db:3306)/shop"),
    ("password", "curl -sS -u dev1:«blue-kettle» https://example.com"),
    ("password", "curl https://example.com \\\n  --user 'dev1:«blue-kettle»'"),
    ("password", "mysql -h db -u root -p«blue-kettle» shop"),
    ("password", "sshpass -p '«blue-kettle»' ssh host"),
    ("password", "docker login -u dev1 -p «blue-kettle»"),
    ("password", "CREATE USER app WITH PASSWORD '«blue-kettle»';"),
    ("password", "machine example.com\n  login dev1\n  password «blue-kettle»\n"),
    ("slack", f"https://hooks.slack.com/services/T000/B000/«{OPAQUE}»"),
    ("authorization", "echo 'Authorization: Bearer «FAKEFAKEFAKEFAKE»'"),
    ("authorization", "> proxy-authorization: Basic «YW5uOmJsdWU=»\r\n"),
    ("authorization", f"Authorization: «{OPAQUE}»"),
    ("authorization", '{"headers": {"Authorization": "token «blue/kettle»"}}'),
    ("authorization", "headers={'Authorization': 'Bearer «blue-kettle»'}"),
    ("authorization", f"sent Bearer «{OPAQUE}»."),
    ("cookie", "curl -H 'Cookie: sid=«abc123; theme=dark»' host"),
    ("cookie", "Set-Cookie: sid=«abc123»; Path=/; HttpOnly"),
    ("cookie", '{"set-cookie": ["sid=«abc123»; Path=/"]}'),
    ("cookie", '{"cookie": "sid=«abc123; b=2»"}'),
    ("secret", "PGPASSWORD=«blue-kettle» psql"),
    ("secret", "A=1\nexport DB_PASS=«swordfish»\nB=2"),
    ("secret", "DB_PASSWORD=«p&ss;w(rd!x»\n"),
    ("secret", "DB_PASSWORD='«it has \"spaces\"»'"),
    ("secret", "DEPLOY_TOKEN=«blue_kettle»; make"),
    ("secret", "TOKEN=«blue-kettle»"),
    ("secret", "JWT_SECRET=«pässwörd»"),
    ("secret", f"MAPS_KEY=«{OPAQUE}»"),
    ("secret", f"AWS_SECRET_ACCESS_KEY=«/{OPAQUE}/+x»"),
    ("secret", f"aws_secret_access_key = «{OPAQUE}»"),
    ("secret", f"//registry.npmjs.org/:_authToken=«{OPAQUE}»"),
    ("secret", "Server=db;Pwd=«blue-kettle»;"),
    ("secret", "Server=db;Password=«swordfish»;User Id=app"),
    ("secret", f"AccountName=a;AccountKey=«{OPAQUE}==»;EndpointSuffix=b"),
    ("secret", "host=db password=«swordfish» user=app"),
    ("secret", "spring.datasource.password=«blue_kettle»\n"),
    ("secret", "db:\n  password: «swordfish»\n  port: 5432"),
    ("secret", "db:\n  password: «hunter2»  # change me"),
    ("secret", "api_key: «blue-kettle»\n"),
    ("secret", "- name: DB_PASSWORD\n  value: «blue-kettle»\n"),
    ("secret", f"X-Api-Key: «{OPAQUE}»"),
    ("secret", f"PRIVATE-TOKEN: «{OPAQUE}»"),
    ("secret", 'client_secret = "«blue-kettle»"'),
    ("secret", 'password: str = "«hunter2»"'),
    ("secret", f'token := "«{OPAQUE}»"'),
    ("secret", "connect(user='app', password='«swordfish»')"),
    ("secret", "'apiKey' => '«blue-kettle»',"),
    ("secret", 'os.environ["API_KEY"] = "«blue-kettle»"'),
    ("secret", '{"user": "app", "password": "«correct horse battery»"}'),
    ("secret", '{\n  "accessToken":\n    "«blue-kettle»"\n}'),
    ("secret", '{"name": "DB_PASSWORD", "value": "«swordfish»"}'),
    ("secret", '{"key":"api_key","value":{"stringValue":"«blue-kettle»"}}'),
    ("secret", '{"key":"api_key","value":{"arrayValue":{"values":[{"stringValue":"«a-b-cd»"}]}}}'),
    ("secret", '{"auths": {"ghcr.io": {"auth": "«YW5uOmJsdWUta2V0dGxl»"}}}'),
    ("secret", '["deploy", "--api-key", "«blue-kettle»"]'),
    ("secret", "deploy --password «hunter2» --force"),
    ("secret", "deploy --password «swordfish» --force"),
    ("secret", f"deploy --token=«{OPAQUE}»"),
    ("secret", "https://example.com/?access_token=«blue-kettle»&page=2"),
    ("secret", f"https://example.com/a?sv=1&sig=«{OPAQUE}%3D»&se=2"),
    ("secret", "<password>«swordfish»</password>"),
    ("secret", "\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=«blue-kettle»"),
    ("secret", '\x1b[34;1m"password"\x1b[0m:\x1b[0m \x1b[0;32m"«swordfish»"\x1b[0m'),
    ("secret", "DB_PASSWORD_PROD=«swordfish»"),
    ("secret", "API_KEY_2=«blue-kettle»"),
    ("secret", '{"dbPasswordStaging": "«swordfish»"}'),
    ("secret", "DB_PASSWORD_BILLING=«S3cr3t!pw»"),
    ("secret", "PW=«1234»"),
    ("secret", "PASS=«swordfish»"),
    ("secret", "ADMIN_PW=«swordfish»"),
    ("secret", "GPG_PASSPHRASE=«swordfish»"),
    ("secret", "CREDENTIALS=«dev1:blue-kettle»"),
    ("secret", "smtpPass: '«swordfish»',"),
    ("secret", "[db]\npassword = «swordfish»\nport = 1"),
    ("secret", "     1\t[db]\n     2\tpassword = «swordfish»\n     3\tport = 1"),
    ("secret", "     1→[db]\n     2→db_pass = «Blue_Kettle»\r\n"),
    ("secret", "conf/app.ini:2:password = «swordfish»"),
    ("secret", "     2\t  password: «Swordfish»\n"),
    ("secret", "secret.yml:3:password: «hunter2»"),
    ("secret", "token_url=https://example.com/?token=«blue-kettle1»"),
    ("secret", "     8→  - name: DB_PASSWORD\n     9→    value: «swordfish»\n"),
    ("secret", '- name: "DB_PASSWORD"\n  value: "«blue kettle»"\n'),
    ("secret", 'name  = "DB_PASSWORD"\nvalue = "«swordfish»"'),
    ("secret", "{ name: 'API_KEY', value: '«blue-kettle»' }"),
    ("secret", '{"Name": "/prod/db/password", "Value": "«swordfish»"}'),
    ("secret", "ParameterKey=DBPassword,ParameterValue=«hunter2»"),
    ("secret", "password: >-\n  «swordfish»\nport: 1"),
    ("secret", '<add key="ApiKey" value="«blue-kettle»"/>'),
    ("secret", "<key>Password</key>\n<string>«swordfish»</string>"),
    ("secret", "<password><![CDATA[«swordfish»]]></password>"),
    ("secret", "define('DB_PASSWORD', '«swordfish»');"),
    ("secret", 'os.getenv("DB_PASSWORD", "«swordfish»")'),
    ("secret", "process.env.JWT_SECRET || '«swordfish»'"),
    ("secret", "DB_PASSWORD: ${DB_PASSWORD:-«swordfish»}"),
    ("secret", "ENV DB_PASSWORD «swordfish»\nRUN make"),
    ("secret", "setenv DB_PASSWORD «swordfish»"),
    ("secret", "set -gx DB_PASSWORD «swordfish»; make"),
    ("secret", 'setx /M DB_PASSWORD "«blue kettle»"'),
    ("secret", "git config --global github.token «blue-kettle»"),
    ("secret", "npm config set //registry.npmjs.org/:_authToken «blue-kettle»"),
    ("secret", "gh secret set DB_PASSWORD --body «swordfish»"),
    ("secret", "aws ssm put-parameter --name /db/password --value «swordfish» --overwrite"),
    ("secret", "keytool -list -storepass «hunter2»"),
    ("password", "mysql -u root -p'«blue kettle»' shop"),
    ("password", "sshpass -p «blue-kettle» ssh -p 2222 host"),
    ("password", "mongosh -u dev1 -p «swordfish»"),
    ("password", "sqlcmd -U sa -P '«swordfish»'"),
    ("password", "ldapsearch -x -w «swordfish»"),
    ("password", "openssl pkcs12 -passin pass:«swordfish» -in a.p12"),
    ("password", "echo '«swordfish»' | docker login -u dev1 --password-stdin"),
    ("password", "echo «swordfish» | sudo -S make install"),
    ("password", "RUN echo 'root:«swordfish»' | chpasswd"),
    ("password", 'ConvertTo-SecureString "«swordfish»" -AsPlainText'),
    ("password", "ALTER USER a IDENTIFIED WITH mysql_native_password BY '«swordfish»';"),
    ("password", "create role app login password '«swordfish»';"),
    ("password", "port 6379\nrequirepass «swordfish»\n"),
    ("password", "db.example.com:5432:shop:app:«swordfish»\n"),
    ("password", "     1→machine example.com\n     2→login dev1\n     3→password «swordfish»"),
    ("password", "machine example.com password «swordfish» login dev1"),
    ("teams", f"https://a.webhook.office.com/webhookb2/0f@0f/IncomingWebhook/«{OPAQUE}»/0f"),
    ("feishu", f"https://open.feishu.cn/open-apis/bot/v2/hook/«{OPAQUE}»"),
    ("zapier", "https://hooks.zapier.com/hooks/catch/123/«abc1de»/"),
    ("authorization", "OTEL_EXPORTER_OTLP_HEADERS=Authorization=Basic%20«ZGV2MTpibHVl»"),
    ("cookie", "curl -s -b 'sid=«abc123»' host"),
    ("password", "localhost:6432:*:app:«swordfish»"),
    ("password", "printf '%s' '«blue kettle»' | docker login -u dev1 --password-stdin"),
    ("password", "mysql -p'«$XIRQUoem,Mh~4»' shop"),
    ("password", "web-1  | machine example.com\nweb-1  | login dev1\nweb-1  | password «hunter2»"),
    ("secret", "a.yml:8:  - name: DB_PASSWORD\na.yml-9-    value: «swordfish»"),
    ("secret", "const dbPassword = `«swordfish»`;"),
    ("secret", "SECRET_KEY = '«blue kettle song»'"),
    ("secret", "password='«{f]sXy4n%!ALD)@#6iR3»'"),
    ("secret", "password='«)zT@b7y~NNDxS;Lai}k-»'"),
    ("secret", "db:\n  password: «kcmLsNEutmzw»\n"),
    ("secret", "ENV DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD \x1b[1m«swordfish»\x1b[m"),
    ("secret", '{"access_\x1b[31mtoken\x1b[m":"«blue-kettle»"}'),
]
# Places that give away a random value.
PLACES = [
    "DB_PASSWORD_PROD=«»",
    "API_KEY_2=«»",
    "GITHUB_TOKEN_FOR_RELEASES=«»",
    "api-key-billing: «»",
    "db.password.reports = «»",
    'const apiKeyEU = "«»";',
    '{"clientSecretBilling": "«»"}',
    "deploy --token-billing «»",
    "KEY=«»",
    "AZURE_PAT=«»",
    "auth: { user: 'dev1', pass: '«»' }",
    "https://«»@github.com/a/b",
    "https://«»:@github.com/a/b",
    "curl -u «»: https://example.com",
    "ENV API_KEY «»",
    "aws configure set aws_secret_access_key «» --profile dev",
    "The token is «».",
    "Your API key is «»",
    "API key: «»",
    "**Token:** `«»`",
    "| API_KEY | «» |",
    "https://example.com/a?v=1&amp;X-Amz-Signature=«»",
    "https://example.com/api/run?code=«»",
]
CONTEXTS += [("secret", place.replace("«»", f"«{OPAQUE}»")) for place in PLACES]

HARMLESS = [
    "getDefaultRetryPolicyForUpload 35557e59-1551-4435-a835-11430f4451c3",
    "commit 0ca9eeab97bbb4130c99bccaca5973b423c463f3",
    '{"input_tokens": 5, "max_tokens": 128000, "token": 123456789, "credential": "key"}',
    '{"key":"input_tokens","value":{"stringValue":"12345678"}}',
    '{"apiKeySource": "ANTHROPIC_API_KEY", "prompt_cache_key": "35557e59-1551-4435"}',
    '{"nextPageToken": "CiAKGjBpNDd2Nmp2", "eos_token": "</s>", "token": "punctuation"}',
    '{"password": "Enter your password", "secret": "", "credentials": "same-origin"}',
    '{"password": "Password", "api_key": {"type": "string"}}',
    "token = get_token()\npassword = request.form['password']\nsecret = base64.b64decode(x)",
    "def login(user: str, password: str, token: Token | None = None, pwd=None):",
    "Client(api_key=api_key, token=self.token, password=pw)",
    "def sign(private_key: ed25519.Ed25519PrivateKey): secret = base64.b16encode(raw[8:])",
    "Client(\n    api_key=my_key\n)",
    "const user = { password: hashed, token: session.token };",
    "password: string\napi_key: SecretStr\ntoken: Optional[str]",
    'TOKEN=${TOKEN} API_KEY=$API_KEY PASSWORD="$(cat file)" SECRET=%SECRET%',
    "token: ${{ secrets.GITHUB_TOKEN }}\npassword: '{{ vault_password }}'",
    'API_KEY = os.environ["X"]\nAPI_KEY=os.getenv("X")\nTOKEN=process.env.TOKEN',
    'print("password: " + password + "!")\nif token == "abcdef123456": pass',
    "API_KEY=<your key>\nAPI_KEY=your-key-here\nPASSWORD=********\nTOKEN=\nNEXT=abc123456",
    "PWD=/home/dev/project OLDPWD=/tmp GOOGLE_APPLICATION_CREDENTIALS=./key.json",
    'MAX_TOKENS=4096\nSORT_KEY="name"\nSTORAGE_KEY = "todos"\nrender_pass = "shadow"',
    "The password: choose a long one. Use --password instead of a file.",
    'Authorization: Bearer $TOKEN\nf"Bearer {token}"\nAuthorization: required',
    "https://example.com:8080/@scope/pkg git@example.com:a/b ssh://git@example.com/a",
    "postgres://app:${DB_PASSWORD}@db/app postgres://app:<password>@db",
    "docker run -u 1000:1000 -p 80:80 image; mkdir -p build; mysql -u root -p shop",
    "task-management-system-overview-2024 sk-learn-compatible-estimators network_test_helpers12",
    'if line == "-----BEGIN PRIVATE KEY-----":\n    return readPrivateKeyFromTheFile(path)',
    "token_count=123456789 password_file=/run/x SECRET_NAME=db TOKEN_URL=https://example.com/t",
    f"SECRET_ID={OPAQUE} tokenHash: {OPAQUE} PUBLIC_KEY_2={OPAQUE} API_KEY_SHA256={OPAQUE}",
    "PASSWORD_MIN_LENGTH=1024\nPASSWORD_HASHER=argon2\nTOKEN_EXPIRY=2030-01-01T00:00:00Z",
    'token_class = "OAuth2AccessTokenProvider"\nAPI_KEY_HEADER = "X-Api-Key"',
    "--- PASS: TestLogin2\nPASS src/login.test.ts\nPASS=0\nBYPASS=always\nPASS=$((PASS+1))",
    "def f():\n    password = hashed\n     3\t    password = entered\nself.password = given",
    "password = None\npassword = new_password\nsecret = load()",
    "ssh://git@host https://continuous-integration@example.com/a",
    "ENV API_KEY $API_KEY\nENV TOKEN_FILE /run/token\nset -x TOKEN (cat file)",
    "Run config set password before you start. The token getDefaultRetryPolicyForUpload",
    'fields = ("password", "username")\nos.getenv("DB_PASSWORD", "")',
    "echo $TOKEN | docker login --password-stdin; sshpass -e ssh -p 2222 host",
    "Found the canary token CANARY-TOKEN-7C3D9A2F in the reply.",
    f"PASSWORD_ENCRYPTION=scram-sha-256\nsrc/token.py {OPAQUE}",
    "ports: 127.0.0.1:5432:5432\nTOKEN=${TOKEN:-}\nPASSWORD=${PASSWORD:?required}",
    "Set `password=` and `token=`. api_key: `config.apiKey`\nconst secret = `${a}-${b}`;",
    "login({\n  password: hashedUserInput\n})\nThe API key is stored_in_the_keychain_2.",
    "password='{cfg[db_1]}' secret=\"${VAULT_DB1}:${X_2}/%s\" git checkout -b fix=abcdef",
    "\x1b[31mpassword\x1b[m = request.form['password']\n\x1b[1mTOKEN\x1b[m=${TOKEN}",
    fake("EAAA", 60, "AAAAgAAB"),
]


@pytest.mark.parametrize(("kind", "key"), KEYS, ids=[kind for kind, _ in KEYS])
@pytest.mark.parametrize("before", ["", "line\n", "1\t", "\x1b[32m", "+", "-", "%20", "é", "\0"])
def test_a_key_is_removed_wherever_it_stands(kind: str, key: str, before: str) -> None:
    for depth in range(4):
        expected = nest(f"{before}{mark(kind, key)}.", depth)
        assert redact(nest(f"{before}{key}.", depth)) == expected


@pytest.mark.parametrize(("kind", "template"), CONTEXTS)
@pytest.mark.parametrize("encode", [json.dumps, overescape])
def test_only_the_secret_is_removed(kind: str, template: str, encode: Any) -> None:
    before, secret, after = re.split("[«»]", template)
    for depth in range(4):
        expected = nest(before + mark(kind, secret) + after, depth, encode)
        assert redact(nest(before + secret + after, depth, encode)) == expected


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "alphabet", ["0123456789abcdef", string.ascii_letters + string.digits, string.ascii_letters]
)
def test_a_random_value_is_removed(place: str, alphabet: str) -> None:
    chance = random.Random(3)
    for _ in range(20):
        secret = "".join(chance.choices(alphabet, k=32))
        assert redact(place.replace("«»", secret)) == place.replace("«»", mark("secret", secret))


@pytest.mark.parametrize("text", HARMLESS)
def test_ordinary_text_survives(text: str) -> None:
    for depth in range(4):
        data = nest(text, depth).encode()
        assert REDACTOR.redact(data) is data


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_images_and_signatures_survive(encode: Callable[[bytes], bytes]) -> None:
    blob = encode(random.Random(1).randbytes(600)).decode()
    chance = f"/{fake('AKIA', 16, 'A')}/" if "/" in blob else f"-{fake('sk-', 30)}_{GITHUB}"
    data = json.dumps({"signature": blob[:400] + chance + blob[400:]}).encode()
    assert REDACTOR.redact(data) is data


@pytest.mark.parametrize(
    "template",
    [
        rb'{"text":"A=1\nPASSWORD=%b\nB=2',
        rb'{"type":"assi{"text":"{\"password\":\"%b\"}"}',
        rb'{"text":"cut \ud83d\nPASSWORD=%b"}',
        rb'{"password":"%b',
        b'\xef\xbb\xbf{"text":"\xff\xfe PASSWORD=%b"}',
        b"\0\0\xffPASSWORD=%b\0\0",
        b'1\t{"text":"A=1\\nPASSWORD=%b\\nB=2"}\n2\t{}',
    ],
)
def test_a_broken_record_loses_only_its_secret(template: bytes) -> None:
    expected = template % mark("secret", "blue-kettle").encode()
    assert REDACTOR.redact(template % b"blue-kettle") == expected


def test_a_secret_keeps_its_fingerprint_on_every_route() -> None:
    places = [GITHUB, f"TOKEN={GITHUB}", f"Authorization: Bearer {GITHUB}", f"s://a:{GITHUB}@b"]
    record = json.dumps({"places": places, "token": GITHUB, GITHUB: 1})
    assert redact(record) == record.replace(GITHUB, mark("github", GITHUB))


def test_colour_inside_a_key_neither_hides_it_nor_changes_its_fingerprint() -> None:
    found = f"use \x1b[01;31m{GITHUB[:3]}\x1b[m{GITHUB[3:]} now"
    for depth in range(3):
        expected = nest(f"use \x1b[01;31m{mark('github', GITHUB)} now", depth)
        assert redact(nest(found, depth)) == expected


def test_fingerprints_depend_on_the_key() -> None:
    assert redact(GITHUB, Redactor(b"another key")) != redact(GITHUB)


BODY = base64.b64encode(random.Random(2).randbytes(200)).decode()
LINES = [BODY[start : start + 64] for start in range(0, len(BODY), 64)]
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
PEM = [BEGIN, *LINES, END]
LAYOUTS: dict[str, Callable[[list[str]], str]] = {
    "plain": "\n".join,
    "windows": "\r\n".join,
    "one line": " ".join,
    "escaped": "\\n".join,
    "numbered": lambda lines: "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 9)),
    "arrows": lambda lines: "\n".join(f"{n:6}→{line}" for n, line in enumerate(lines, 9)),
    "grep": lambda lines: "\n".join(f"keys/my-key.pem:{n}:{x}" for n, x in enumerate(lines)),
    "container": lambda lines: "\n".join(f"web-1  | {line}" for line in lines),
    "timed": lambda lines: "\n".join(f"2026-09-01T10:00:00.12Z {line}" for line in lines),
    "journal": lambda lines: "\n".join(f"Sep  1 10:00:00 host app[8]: {line}" for line in lines),
    "diff": lambda lines: json.dumps({"lines": [f"+{line}" for line in lines], "uuid": "abc"}),
    "literals": lambda lines: " +\n".join(f'  "{line}\\n"' for line in lines),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
@pytest.mark.parametrize("encode", [json.dumps, overescape])
def test_a_private_key_is_removed_in_any_layout(layout: Any, encode: Any) -> None:
    placeholder = mark("private-key", BODY.replace("+", ""))
    for depth in range(3):
        result = redact(nest(layout(PEM), depth, encode))
        for _ in range(depth):
            result = json.loads(result)["text"]
        assert result in (layout([BEGIN, *[placeholder] * n, END]) for n in (1, len(LINES)))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
@pytest.mark.parametrize("lines", [PEM[:3], [*PEM[:3], LINES[2][:9]], PEM[2:]])
def test_part_of_a_private_key_is_removed(layout: Any, lines: list[str]) -> None:
    result = redact(nest(layout(lines), 1))
    assert not any(line[1:9] in result for line in LINES)
    assert json.loads(result)["input_tokens"] == 5


def test_an_encrypted_key_keeps_its_headers() -> None:
    head = f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{'0F' * 16}\n\n"
    result = redact(head + "\n".join(PEM[1:]))
    assert result == f"{head}{mark('private-key', BODY.replace('+', ''))}\n{END}"


def test_a_cut_private_key_does_not_take_the_next_member() -> None:
    record = {"text": "\n".join(PEM[:3]), "aVeryLongMemberName": "0f" * 32}
    assert json.loads(redact(json.dumps(record)))["aVeryLongMemberName"] == "0f" * 32


@pytest.mark.parametrize(
    ("pattern", "template"),
    [
        (r"ACME-\S+", 'use «ACME-1"é\\x»\nnext'),
        (r"ACME-.*", "use «ACME-1 and the rest»\nnext"),
        (r"pin\s+(\d+)", "pin\n«1234» ok"),
        (r"^ACME-\d+$", "«ACME-12»"),
        (r"(?i)kennwört: (.)", "KENNWÖRT: «😀»!"),
        (r'"badge": *"([^"]+)"', '{"badge": "«B-17»"}'),
    ],
)
def test_own_patterns_match_decoded_text(pattern: str, template: str) -> None:
    before, secret, after = re.split("[«»]", template)
    for depth in range(4):
        result = redact(nest(before + secret + after, depth), Redactor(KEY, [pattern]))
        assert result == nest(before + mark("custom", secret) + after, depth)


@pytest.mark.parametrize("pattern", ["(", r"(?<=a)b", "a*", "", "a|", "\ud83d"])
def test_a_bad_pattern_is_named(pattern: str) -> None:
    with pytest.raises(ProveviError, match=re.escape(f"'{pattern}'")):
        Redactor(KEY, [pattern])


FIELDS = ["user.email", "user_email", "device_id", "account_uuid"]
UUID = "35557e59-1551-4435-a835-11430f4451c3"


@pytest.mark.parametrize(
    "template",
    [
        '{"user_email": "«dev1@example.com»", "other_user_email": "kept"}',
        '{"key":"user.email","value":{"stringValue":"«dev1@example.com»"}}',
        '{"key": "user.email", "value": {"stringValue": "«dev1@example.com»"}}',
        f'{{"device_id":"«0f0f»","account_uuid":"","session_id":"{UUID}"}}',
        f"user_«{'0f' * 32}»_account_«{UUID}»_session_{UUID}",
        f"user_«{'0f' * 32}»_account__session_{UUID}",
        '{"userXemail": "kept", "device_id": 7, "a": ["\\"device_id\\":", "kept"]}',
    ],
)
def test_identity_is_stripped_at_any_depth(template: str) -> None:
    plain = re.sub("[«»]", "", template)
    stripped = re.sub("«(.*?)»", lambda match: mark("account", match[1]), template)
    for depth in range(4):
        expected = nest(stripped, depth).encode()
        assert REDACTOR.strip_identity(nest(plain, depth).encode(), FIELDS) == expected
        assert REDACTOR.strip_identity(expected, FIELDS) is expected


def test_threads_can_share_a_redactor() -> None:
    records = [nest(re.sub("[«»]", "", template), 1) for _, template in CONTEXTS] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(redact, records)) == [redact(record) for record in records]


@pytest.mark.parametrize(
    "piece",
    [
        "\\",
        '"',
        "token=",
        "token_",
        "token_url=a?",
        "ENV TOKEN ",
        "echo a|",
        "\x1b[mtoken=",
        "curl -b ",
        "password=a,",
        'password="',
        "s://a:",
        "curl -u ",
        "eyJ",
        "sk-",
        "A" * 16 + "-",
        BEGIN,
        GITHUB + "\n",
    ],
)
def test_repetition_does_not_make_the_work_quadratic(piece: str) -> None:
    text = f"{GITHUB} {BEGIN}\n{piece * (200_000 // len(piece))}"
    started = time.process_time()
    assert GITHUB not in redact(text) + redact(nest(text, 1))
    assert time.process_time() - started < 10


FRAGMENTS = [
    *"\"'\\\n\t :=,;{}[]@/+-é😀\0nu1",
    *("\\n", '\\"', "\\u0041", "\x1b[0m", "password", "api_key", "Cookie", "value", "hunter2"),
    *("Authorization", "Bearer ", "s://a:", "curl -u a:", "--token", "ACME-", '"device_id":'),
    *(GITHUB, JWT, OPAQUE, BEGIN, END, LINES[0], mark("secret", "x"), "password=", 'secret="'),
]
texts = st.lists(st.sampled_from(FRAGMENTS), max_size=8).map("".join)
documents = st.recursive(
    texts | st.sampled_from([None, True, 1e-05, 10**20]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(texts, inner, max_size=3)
        | inner.map(json.dumps)
    ),
    max_leaves=10,
)
encoders = st.sampled_from([json.dumps, lambda value: json.dumps(value, ensure_ascii=False)])
redactors = st.sampled_from(
    [REDACTOR, Redactor(KEY, [r"ACME-\S+", r'value":(.+)']), Redactor(KEY, [r"(?s).+"])]
)


def shape(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(shape, value))
    return str if isinstance(value, str) else value


def shape_of(data: bytes) -> Any:
    return shape(json.loads(data, object_pairs_hook=tuple))


@quick
@given(documents, encoders, redactors)
def test_json_keeps_its_shape(document: Any, encode: Any, redactor: Redactor) -> None:
    data = encode([document, "end"]).encode()
    assert shape_of(redactor.redact(data)) == shape_of(data)
    assert shape_of(redactor.strip_identity(data, FIELDS)) == shape_of(data)
    assert shape_of(json.loads(redact(json.dumps(data.decode()), redactor))) == shape_of(data)


@quick
@given(texts | documents.map(json.dumps), st.integers(0, 9), redactors)
def test_a_second_pass_changes_nothing(text: str, cut: int, redactor: Redactor) -> None:
    once = redactor.redact(text.encode()[: -cut or None])
    assert redactor.redact(once) is once


@quick
@given(texts, texts, st.sampled_from(KEYS), st.integers(0, 4), encoders)
def test_a_planted_key_never_survives(
    before: str, after: str, planted: tuple[str, str], depth: int, encode: Any
) -> None:
    assert planted[1] not in redact(nest(f"{before}\n{planted[1]}\n{after}", depth, encode))


@quick
@given(st.text() | texts, encoders)
def test_unescape_undoes_a_json_encoder(text: str, encode: Any) -> None:
    assert unescape(encode(text)[1:-1].encode()) == text.encode()
