"""Lists the services that offer models through OpenAI's, Anthropic's or Gemini's API, or through one of their own."""

import re
from typing import Final

from sealcase.recording.loose_json import Object
from sealcase.recording.origins import Origin
from sealcase.recording.providers.bedrock import Converse
from sealcase.recording.providers.openai import OpenAI
from sealcase.recording.providers.provider import Provider


class Hosted(Provider):
    """Describes a service that has no base URL variable, and is known by its hosts alone."""

    base_variables = ()

    def __init__(self, name: str, hosts: str, key_variables: str = "", tenant_hosts: str = "") -> None:
        self.name = name
        self.hosts = tuple(hosts.split())
        self.tenant_hosts = tuple(tenant_hosts.split())
        self.key_variables = tuple(key_variables.split())

    def error_body(self, status: int, message: str) -> Object:
        # Amazon's clients read the message at the top.
        return {**OpenAI().error_body(status, message), "message": message}


class Bedrock(Hosted):
    """Describes Amazon Bedrock."""

    dialects = (Converse(),)

    def __init__(self) -> None:
        hosts = "bedrock-runtime.*.amazonaws.com bedrock-runtime-fips.*.amazonaws.com bedrock-mantle.*.api.aws"
        super().__init__("bedrock", hosts, "AWS_BEARER_TOKEN_BEDROCK")

    def owns(self, origin: Origin) -> bool:
        # With anything but a region in the middle, the host may be someone's bucket.
        has_region = re.fullmatch(r"[\w-]+\.[a-z]{2}(?:-[a-z]+)+-\d\.\w+\.\w+", origin.host) is not None
        return has_region and super().owns(origin)


HOSTED: Final = (
    Hosted("chatgpt", "chatgpt.com *.chatgpt.com"),
    Hosted("code-assist", "cloudcode-pa.googleapis.com"),
    Hosted("vertex", "aiplatform.googleapis.com *-aiplatform.googleapis.com aiplatform.*.rep.googleapis.com"),
    Hosted(
        "azure",
        "",
        "AZURE_OPENAI_API_KEY AZURE_API_KEY",
        tenant_hosts="*.openai.azure.com *.services.ai.azure.com *.cognitiveservices.azure.com *.models.ai.azure.com",
    ),
    Bedrock(),
    Hosted("copilot", "*.githubcopilot.com models.github.ai"),
    Hosted("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    Hosted("vercel", "ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY"),
    Hosted("opencode", "opencode.ai", "OPENCODE_API_KEY"),
    Hosted("huggingface", "router.huggingface.co", "HF_TOKEN"),
    Hosted("cerebras", "api.cerebras.ai", "CEREBRAS_API_KEY"),
    Hosted("cohere", "api.cohere.com api.cohere.ai", "COHERE_API_KEY CO_API_KEY"),
    Hosted("dashscope", "dashscope.aliyuncs.com dashscope-intl.aliyuncs.com", "DASHSCOPE_API_KEY"),
    Hosted("deepinfra", "api.deepinfra.com", "DEEPINFRA_API_KEY"),
    Hosted("deepseek", "api.deepseek.com", "DEEPSEEK_API_KEY"),
    Hosted("fireworks", "api.fireworks.ai", "FIREWORKS_API_KEY FIREWORKS_AI_API_KEY"),
    Hosted("groq", "api.groq.com", "GROQ_API_KEY"),
    Hosted("minimax", "api.minimax.io api.minimaxi.com", "MINIMAX_API_KEY"),
    Hosted("mistral", "api.mistral.ai codestral.mistral.ai", "MISTRAL_API_KEY"),
    Hosted("moonshot", "api.moonshot.ai api.moonshot.cn", "MOONSHOT_API_KEY"),
    Hosted("nvidia", "integrate.api.nvidia.com", "NVIDIA_API_KEY NVIDIA_NIM_API_KEY"),
    Hosted("perplexity", "api.perplexity.ai", "PERPLEXITY_API_KEY"),
    Hosted("together", "api.together.xyz api.together.ai", "TOGETHER_API_KEY TOGETHERAI_API_KEY"),
    Hosted("xai", "api.x.ai", "XAI_API_KEY"),
    Hosted("zai", "api.z.ai open.bigmodel.cn", "ZAI_API_KEY ZHIPU_API_KEY"),
)

WITH_SIDE_TALK: Final = ("chatgpt", "code-assist", "copilot", "opencode")
"""Agents also post their telemetry and ask about their accounts at these. At the others, each POST is a model call."""

LOGIN_HOSTS: Final = (
    "auth.openai.com",
    "console.anthropic.com",
    "platform.claude.com",
    "oauth2.googleapis.com",
    "login.microsoftonline.com",
)
"""Where agents renew their providers' tokens. A rerun must be answered there too, or it would never reach its model."""
