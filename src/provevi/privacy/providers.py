"""Keys and tokens that their own shape gives away, wherever they stand."""

import re
import string

from provevi.privacy.matching import Check, Rule

ALNUM = "[A-Za-z0-9]"
HEX = "[0-9a-fA-F]"
URL_SAFE = r"[\w-]"
BASE64 = "[A-Za-z0-9+/=]"
DOTTED = r"(?:\.?[\w-])"  # Never ends in a sentence's full stop.

_BLOB = (string.ascii_letters + string.digits + "+/_-").encode()
_BLOB_BYTES = 100
_WORD_START = r"(?:^|[^A-Za-z0-9]|\[[0-9;]*[mK]|%[0-9A-F]{2})"


def _outside_blob(text: bytes, _lead: int, start: int, end: int) -> bool:
    """Images and signatures are so long that any short prefix turns up in them by chance."""
    left, right = text[max(start - _BLOB_BYTES, 0) : start], text[end : end + _BLOB_BYTES]
    before = len(left) - len(left.rstrip(_BLOB))
    after = len(right) - len(right.lstrip(_BLOB))
    return before < 2 or before + after < _BLOB_BYTES


def _not_words(text: bytes, lead: int, start: int, end: int) -> bool:
    is_name = end - start < 80 and re.fullmatch(rb"(?:[a-z]{1,15}(?:[_.-]+|$))+", text[start:end])
    return not is_name and _outside_blob(text, lead, start, end)


def _stands_alone(text: bytes, lead: int, start: int, end: int) -> bool:
    return end - start <= 2 * _BLOB_BYTES and _not_words(text, lead, start, end)


def _not_binary(text: bytes, lead: int, start: int, end: int) -> bool:
    """Zero bytes in base64 are runs of A."""
    return b"AAA" not in text[start + 5 : end] and _stands_alone(text, lead, start, end)


def _key(kind: str, prefix: str, body: str, check: Check | None = None) -> Rule:
    """A key with a prefix that no ordinary word has."""
    return Rule(kind, prefix, f"((?:{prefix}){body})", check)


def _short(kind: str, prefix: str, body: str, check: Check = _stands_alone) -> Rule:
    """A key with a prefix that other words end in, so it has to start one."""
    shape = f"(?:{prefix}){body}"
    return Rule(kind, shape, f"{_WORD_START}({shape})", check)


def _marked(kind: str, before: str, mark: str, after: str = "") -> Rule:
    """A key that is known by a mark in its middle or at its end."""
    return Rule(kind, mark, f"({before}{mark}{after})")


def _url(kind: str, host: str, path: str) -> Rule:
    """An address that is its own password."""
    return Rule(kind, host, rf"{host}{path}({URL_SAFE}{{16,}})")


# Where two rules find the same text, the earlier one names it.
PROVIDERS = (
    # Models
    _key("anthropic", "sk-ant-", f"{URL_SAFE}{{12,}}"),
    _key("openai", "sk-(?:proj|svcacct|admin|None)-", f"{URL_SAFE}{{16,}}"),
    _key("openrouter", "sk-or-v1-", f"{ALNUM}{{16,}}"),
    _short("api-key", "sk-", f"{URL_SAFE}{{20,}}"),
    _short("hugging-face", "hf_|api_org_", f"{ALNUM}{{30,}}"),
    _key("groq", "gsk_", f"{ALNUM}{{32,}}", _outside_blob),
    _key("xai", "xai-", f"{ALNUM}{{32,}}", _outside_blob),
    _key("perplexity", "pplx-", f"{ALNUM}{{32,}}"),
    _short("replicate", "r8_", rf"(?:{URL_SAFE}{{36}}(?:\w\b|-\B)|{ALNUM}{{30,}})"),
    _short("elevenlabs", "sk_", f"{HEX}{{48}}"),
    _key("nvidia", "nvapi-", f"{URL_SAFE}{{32,}}"),
    _key("langsmith", "lsv2_(?:pt|sk)_", r"\w{24,}"),
    _key("pinecone", "pcsk_", r"\w{32,}", _outside_blob),
    _key("tavily", "tvly-", f"{URL_SAFE}{{24,}}", _outside_blob),
    # Code and packages
    _key("github", "gh[pousr]_", f"{ALNUM}{{20,}}", _outside_blob),
    _key("github", "github_pat_", r"\w{22,}", _not_words),
    _key("gitlab", "gl(?:pat|ptt|dt|rt|cbt|oas|soat|imt|agent)-", f"{DOTTED}{{20,}}", _not_words),
    _key("gitlab", "glft-|glffct-|GR1348941", f"{URL_SAFE}{{20,}}", _not_words),
    _key("sourcegraph", "sgp_", f"(?:{ALNUM}+_)?{HEX}{{40}}"),
    _key("atlassian", "AT[AC]TT3", r"[\w=-]{32,}"),
    _short("npm", "npm_", f"{ALNUM}{{30,}}"),
    _key("pypi", "pypi-", f"(?:AgE|{ALNUM}{{16}}){URL_SAFE}{{16,}}"),
    _key("rubygems", "rubygems_", f"{HEX}{{48}}"),
    _key("docker", "dckr_[po]at_", f"{URL_SAFE}{{20,}}"),
    _key("jfrog", "AKCp|cmVmdGtu", f"{ALNUM}{{56,}}", _stands_alone),
    _key("sonar", "sq[apu]_", f"{HEX}{{40}}"),
    _key("circleci", "CCI(?:PAT|PRJ)_", r"\w{32,}"),
    _key("buildkite", "bkua_", f"{ALNUM}{{32,}}"),
    # Clouds and databases
    _short("aws", "AKIA|ASIA|ABIA|ACCA", r"[A-Z0-9]{16}\b"),
    _key("aws", "ABSKQmVkcm9ja|bedrock-api-key-", f"{BASE64}{{32,}}"),
    _short("google", "AIza", f"{URL_SAFE}{{30,}}"),
    _key("google", r"ya29\.", f"{DOTTED}{{20,}}"),
    _key("google", "GOCSPX-", f"{URL_SAFE}{{20,}}"),
    _short("google", "1/(?:/|%2F)0", f"{URL_SAFE}{{40,}}"),
    _marked("azure", r"[\w~.-]{3}", "[78]Q~", r"[\w~.-]{31,34}"),
    _marked("azure", f"{ALNUM}{{52}}", "JQQJ99", f"{ALNUM}{{18,}}"),
    _key("openshift", "sha256~", f"{URL_SAFE}{{43}}"),
    _short("alibaba", "LTAI", rf"{ALNUM}{{12,20}}\b"),
    _key("digitalocean", "do[opr]_v1_", f"{ALNUM}{{32,}}"),
    _key("heroku", "HRKU-", f"{URL_SAFE}{{32,}}"),
    _key("fly", "fm[12][ar]?_|fo1_", r"[\w+/=-]{40,}", _outside_blob),
    _key("netlify", "nfp_", f"{ALNUM}{{32,}}", _outside_blob),
    _key("supabase", "sbp_(?:v0_|oauth_)?", f"{ALNUM}{{32,}}", _outside_blob),
    _key("supabase", "sb_secret_", f"{URL_SAFE}{{20,}}"),
    _key("planetscale", "pscale_(?:tkn|pw|oauth)_", r"[\w.-]{23,}[\w-]"),
    _short("databricks", "dapi", f"{HEX}{{32}}"),
    _key("pulumi", "pul-", f"{HEX}{{40}}"),
    Rule("terraform", r"\.atlasv1\.", rf"\.atlasv1\.({URL_SAFE}{{32,}})"),
    _key("tailscale", "tskey-", f"{URL_SAFE}{{20,}}"),
    # Stores of secrets
    _key("provevi", "pv[moc]_", f"{HEX}{{64}}"),  # With one, a hub's reader could act as its owner.
    _key("vault", r"hv[sbr]\.", f"{URL_SAFE}{{24,}}", _outside_blob),
    _key("doppler", r"dp\.(?:pt|st|sa|ct|scim|audit)\.", f"{DOTTED}{{32,}}"),
    _key("one-password", "ops_eyJ", r"[\w+/=-]{32,}"),
    _short("one-password", "A3-", r"[A-Z0-9]{6}-[A-Z0-9]{6}-?[A-Z0-9]{5}(?:-[A-Z0-9]{5}){3}\b"),
    _key("age", "AGE-SECRET-KEY-1", "[A-Z0-9]{32,}"),
    # Payments, messages and other services
    _short("stripe", "[sr]k_(?:live|test|prod)_", f"{ALNUM}{{10,}}"),
    _key("stripe", "whsec_", f"{BASE64}{{20,}}"),
    _key("square", "sq0(?:atp|csp)-", f"{URL_SAFE}{{20,}}"),
    _short("square", "EAAA", f"{URL_SAFE}{{60,}}", _not_binary),
    _key("shopify", "shp(?:at|ca|pa|ss)_", f"{ALNUM}{{32,}}"),
    _key("slack", r"xoxe\.xox[bp]-|xox[abcdeoprs]-|xapp-\d-", r"(?:[\w-]|%[0-9A-F]{2}){10,}"),
    _url("slack", r"hooks\.slack\.com", r"/\w+/(?:\w+/)+"),
    _url("discord", r"discord(?:app)?\.com", r"/api(?:/v\d+)?/webhooks/\d+/"),
    _marked("discord", rf"[MNO]{URL_SAFE}{{23,25}}", r"\.[GXY][\w-]{5}\.[\w-]{27}", r"[\w-]*"),
    _url("teams", r"\.office\.com", r"/webhook\w*/[\w@-]+/IncomingWebhook/"),
    _url("teams", r"\.office\.com", r"/webhook\w*/[\w@-]+/IncomingWebhook/\w+/[\w-]+/"),
    _url("feishu", r"open\.(?:feishu\.cn|larksuite\.com)", "/open-apis/bot/v2/hook/"),
    Rule("zapier", r"hooks\.zapier\.com", r"hooks\.zapier\.com/hooks/catch/\d+/(\w+)"),
    Rule("telegram", r"\d:AA", rf"(\d{{8,10}}:AA{URL_SAFE}{{30,}})"),
    Rule("sendgrid", r"SG\.[\w-]{8}", rf"(SG\.{URL_SAFE}{{20,24}}\.{URL_SAFE}{{32,}})"),
    _key("brevo", "x(?:key|smtp)sib-", f"{URL_SAFE}{{32,}}"),
    _key("sentry", "sntry[su]_", r"[\w+/=]{32,}"),
    _key("grafana", "glsa_|glc_eyJ|eyJrIjoi", r"[\w+/=]{32,}", _outside_blob),
    _key("new-relic", "NRAK-", "[A-Z0-9]{27}"),
    _marked("new-relic", f"{ALNUM}{{32}}", "FFFFNRAL"),
    _key("dynatrace", r"dt0[cs]\d\d\.", rf"{ALNUM}{{8,24}}\.{ALNUM}{{64}}"),
    _short("posthog", "phx_", f"{ALNUM}{{40,}}"),
    _key("postman", "PMAK-", "[0-9a-f-]{32,}"),
    _key("linear", "lin_(?:api|oauth)_", f"{ALNUM}{{32,}}"),
    _key("notion", "ntn_", f"{ALNUM}{{40,}}", _outside_blob),
    _short("notion", "secret_", rf"{ALNUM}{{43}}\b"),
    _key("figma", "figd_", f"{URL_SAFE}{{32,}}", _outside_blob),
    Rule(
        "jwt",
        rf"eyJ{URL_SAFE}{{8,}}\.",
        rf"(eyJ{URL_SAFE}{{8,}}\.(?:eyJ{DOTTED}{{2,}}|{URL_SAFE}*\.{DOTTED}{{16,}}))",
    ),
)
