"""Makes secrets in their vendors' formats. It shares nothing with the rules that remove them.

In a shape, `{alphabet:length}` is random, and is the part that must not be stored.
"""

import base64
import re
import string
import textwrap

ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "alnum": ALNUM,
    "letters": string.ascii_letters,
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + string.digits,
    "hex": "0123456789abcdef",
    "b32": string.ascii_uppercase + "234567",
    "bech32": "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L",
    "b64": ALNUM + "+/",
    "url": ALNUM + "_-",
    "dotted": ALNUM + "_-.",
    "azure": ALNUM + "_-.~",
    "django": string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)",
    "symbols": ALNUM + "!@#$%^&*()-_=+[]{}:;,.?~",
    "mild": ALNUM + "!@%^*-_+.",
}
UUID = "{hex:8}-{hex:4}-4{hex:3}-a{hex:3}-{hex:12}"


def encoded(text):
    return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


HS256, RS256 = (encoded(f'{{"alg":"{name}","typ":"JWT"}}') for name in ("HS256", "RS256"))
CLAIMS = encoded('{"sub":"dev1"')

KEYS = {
    "anthropic": "sk-ant-api03-{url:93}AA sk-ant-admin01-{url:93}AA sk-ant-oat01-{url:93}AA",
    "openai": "sk-proj-{url:74}T3BlbkFJ{url:74} sk-svcacct-{url:74}T3BlbkFJ{url:74}"
    " sk-admin-{url:58}T3BlbkFJ{url:58}",
    "openrouter": "sk-or-v1-{hex:64}",
    "api-key": "sk-{alnum:20}T3BlbkFJ{alnum:20} sk-{hex:32} sk-{url:22} sk-lf-" + UUID,
    "hugging-face": "hf_{letters:34} api_org_{letters:34}",
    "groq": "gsk_{alnum:52}",
    "xai": "xai-{alnum:80}",
    "perplexity": "pplx-{alnum:48}",
    "replicate": "r8_{alnum:37} r8_{url:37}",
    "elevenlabs": "sk_{hex:48}",
    "sourcegraph": "sgp_{hex:40} sgp_local_{hex:40} sgp_{hex:16}_{hex:40}",
    "openshift": "sha256~{url:43}",
    "dynatrace": "dt0c01.{upper:24}.{upper:64}",
    "posthog": "phx_{alnum:43}",
    "nvidia": "nvapi-{url:64}",
    "langsmith": "lsv2_pt_{hex:32}_{hex:10} lsv2_sk_{hex:32}_{hex:10}",
    "pinecone": "pcsk_{alnum:6}_{alnum:63}",
    "tavily": "tvly-{alnum:32} tvly-dev-{alnum:32}",
    "github": "ghp_{alnum:36} gho_{alnum:36} ghs_{alnum:36} ghu_{alnum:36} ghr_{alnum:76}"
    " github_pat_11{upper:20}_{alnum:59}",
    "gitlab": "glpat-{url:20} glpat-{url:34}.01.{lower:9} gldt-{url:20} glrt-t1_{url:20}"
    " glptt-{hex:40} glcbt-64_{url:20} gloas-{hex:64} glagent-{url:50} glft-{url:20}"
    " glffct-{url:20} glsoat-{url:20} glimt-{url:25} GR1348941{url:20}",
    "atlassian": "ATATT3xFfGF0{url:171}={upper:8}",
    "npm": "npm_{alnum:36}",
    "pypi": "pypi-AgEIcHlwaS5vcmc{url:150}",
    "rubygems": "rubygems_{hex:48}",
    "docker": "dckr_pat_{url:27} dckr_oat_{url:32}",
    "jfrog": "AKCp{alnum:69} cmVmdGtuOjAxO{alnum:51}",
    "sonar": "sqp_{hex:40} squ_{hex:40} sqa_{hex:40}",
    "circleci": "CCIPAT_{alnum:22}_{hex:40}",
    "buildkite": "bkua_{hex:40}",
    "aws": "AKIA{b32:16} ASIA{b32:16} ABSKQmVkcm9ja0FQSUtleS{b64:108}="
    " bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t{b64:400}",
    "google": "AIzaSy{url:33} ya29.a0{url:200} ya29.c.{url:300} GOCSPX-{url:28} 1//0g{url:98}",
    "azure": "{alnum:3}8Q~{azure:34} {azure:3}7Q~{azure:31} {alnum:52}JQQJ99{alnum:26}",
    "alibaba": "LTAI{alnum:20}",
    "digitalocean": "dop_v1_{hex:64} doo_v1_{hex:64} dor_v1_{hex:64}",
    "heroku": "HRKU-AA{url:58} HRKU-" + UUID,
    "fly": "fo1_{url:43} fm2_{b64:400}= fm1r_{b64:200}",
    "netlify": "nfp_{alnum:36}",
    "supabase": "sbp_{hex:40} sbp_v0_{hex:40} sb_secret_{url:22}_{url:8}",
    "planetscale": "pscale_tkn_{url:43} pscale_pw_{dotted:43} pscale_oauth_{url:43}",
    "databricks": "dapi{hex:32} dapi{hex:32}-2",
    "pulumi": "pul-{hex:40}",
    "terraform": "a1B2c3D4e5F6g7.atlasv1.{alnum:67}",
    "tailscale": "tskey-auth-{alnum:12}CNTRL-{alnum:33} tskey-api-{alnum:12}CNTRL-{alnum:33}",
    "provevi": "pvm_{hex:64} pvo_{hex:64} pvc_{hex:64}",
    "vault": "hvs.{alnum:24} hvs.CAESI{url:90} hvb.AAAAAQ{url:140}",
    "doppler": "dp.pt.{alnum:43} dp.st.dev.{alnum:43} dp.sa.{alnum:43} dp.ct.{alnum:43}"
    " dp.scim.{alnum:43} dp.audit.{alnum:43}",
    "one-password": "ops_eyJ{b64:600}= A3-{upper:6}-{upper:11}-{upper:5}-{upper:5}-{upper:5}",
    "age": "AGE-SECRET-KEY-1{bech32:58}",
    "stripe": "sk_live_{alnum:24} sk_live_51{alnum:97} sk_test_51{alnum:97} rk_live_51{alnum:97}"
    " whsec_{alnum:32}",
    "square": "sq0atp-{url:22} sq0csp-{url:43} EAAA{url:60}",
    "shopify": "shpat_{hex:32} shpca_{hex:32} shppa_{hex:32} shpss_{hex:32}",
    "slack": "xoxb-1234567890-1234567890123-{alnum:24} xoxp-1234567890-1234567890-12345-{hex:32}"
    " xapp-1-A012345678-1234567890123-{hex:64} xoxe.xoxp-1-{alnum:164} xoxe-1-{alnum:146}"
    " https://hooks.slack.com/services/T012345678/B012345678/{alnum:24}"
    " https://hooks.slack.com/triggers/T012345678/1234567890123/{hex:32}",
    "discord": "https://discord.com/api/webhooks/123456789012345678/{url:68}"
    " https://discord.com/api/v10/webhooks/123456789012345678/{url:68}"
    " MTIzNDU2Nzg5MDEyMzQ1Njc4OQ.G{url:5}.{url:38}",
    "teams": "https://shop.webhook.office.com/webhookb2/0f-0f@0f-0f/IncomingWebhook/{hex:32}/0f-0f"
    " https://shop.webhook.office.com/webhookb2/0f@0f/IncomingWebhook/{hex:32}/0f-0f/V2{url:44}",
    "feishu": "https://open.feishu.cn/open-apis/bot/v2/hook/" + UUID,
    "zapier": "https://hooks.zapier.com/hooks/catch/1234567/{lower:12}/",
    "telegram": "1234567890:AA{url:33} https://api.telegram.org/bot123456789:AA{url:33}/getMe",
    "sendgrid": "SG.{url:22}.{url:43}",
    "brevo": "xkeysib-{hex:64}-{alnum:16} xsmtpsib-{hex:64}-{alnum:16}",
    "sentry": "sntryu_{hex:64} sntrys_eyJpYXQiO{b64:120}=_{b64:43}",
    "grafana": "glsa_{alnum:32}_{hex:8} glc_eyJvIjoi{b64:130}= eyJrIjoi{alnum:80}==",
    "new-relic": "NRAK-{upper:27} {hex:32}FFFFNRAL",
    "postman": "PMAK-{hex:24}-{hex:34}",
    "linear": "lin_api_{alnum:40} lin_oauth_{hex:64}",
    "notion": "ntn_12345678901{alnum:35} secret_{alnum:43}",
    "figma": "figd_{url:40}",
    "jwt": f"{HS256}.{CLAIMS}{{url:60}}.{{url:43}} {RS256}.{CLAIMS}{{url:400}}.{{url:342}}",
}
# What has no prefix: the tokens that services issue, and the passwords that people and tools make.
TOKENS = ["{hex:32}", "{hex:64}", "{alnum:24}", "{alnum:40}", "{b64:40}", "{b64:43}=", "{url:43}"]
TOKENS += [UUID]
PASSWORDS = ["{alnum:12}", "{alnum:20}", "{hex:16}", "{mild:16}", "{word}42!", "{word}-{word}-7"]
QUOTED_PASSWORDS = [*PASSWORDS, "{symbols:20}", "{django:50}", "{word}", "{word} {word} {word}"]
ARMOURS = [  # A label, the size of the key, and the length of a line.
    ("RSA PRIVATE KEY", 1190, 64),
    ("PRIVATE KEY", 48, 64),
    ("EC PRIVATE KEY", 121, 64),
    ("ENCRYPTED PRIVATE KEY", 1310, 64),
    ("OPENSSH PRIVATE KEY", 258, 70),
    ("PGP PRIVATE KEY BLOCK", 900, 64),
]


def make(shape, chance):
    """Return a secret of this shape, and its random parts."""
    parts = []

    def fill(match):
        if match[1] == "word":
            syllables = (chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(6))
            parts.append("".join(syllables))
        else:
            parts.append("".join(chance.choices(ALPHABETS[match[1]], k=int(match[2]))))
        return parts[-1]

    return re.sub(r"\{(\w+):?(\d*)\}", fill, shape), parts


def private_key(chance):
    label, size, width = chance.choice(ARMOURS)
    lines = textwrap.wrap(base64.b64encode(chance.randbytes(size)).decode(), width)
    body = ["", *lines, "=0f0F"] if label.startswith("PGP") else lines
    return "\n".join([f"-----BEGIN {label}-----", *body, f"-----END {label}-----"]), lines
