"""Runs myco as an agent of Harbor, the harness of Terminal-Bench. docs/benchmarks.md has the command."""

import atexit
import json
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Annotated

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext

HERE = Path(__file__).resolve().parent
CLONE = HERE.parent.parent

# Paths in the task's container. Harbor copies LOGS to the trial's `agent/` folder.
INSTALLED = "/installed-agent"
LOGS = "/logs/agent"
MYCO = f"{INSTALLED}/myco"
MYCO_HOME = "/tmp/myco-home"
EVENTS = "myco.jsonl"


class MycoOptions(InstalledAgentOptions):
    """What `--agent-kwarg NAME=VALUE` can set, besides `config`, which is the path of a config.toml."""

    reasoning_effort: Annotated[str | None, Cli("--effort")] = None
    budget: Annotated[float | None, Cli("--budget")] = None


@cache
def pack_myco() -> Path:
    """Builds this clone into an npm package, once for all the trials of a run."""
    folder = tempfile.mkdtemp(prefix="myco-package-")
    atexit.register(shutil.rmtree, folder)
    command = ["npm", "pack", "--loglevel=error", "--pack-destination", folder]
    subprocess.run(command, cwd=CLONE, check=True, stdout=subprocess.DEVNULL)
    return next(Path(folder).glob("*.tgz"))


class Myco(BaseInstalledAgent):
    capabilities = AgentCapabilities(reasoning_effort=True, native_config=True)
    options_model = MycoOptions

    @staticmethod
    def name() -> str:
        return "myco"

    def get_version_command(self) -> str:
        return f"{MYCO} --version"

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "ca_certificates", "curl", "git", "tar"))
        await environment.upload_file(pack_myco(), f"{INSTALLED}/myco.tgz")
        await environment.upload_file(HERE / "install.sh", f"{INSTALLED}/install.sh")
        await self.exec_as_root(environment, f"bash {INSTALLED}/install.sh")

    async def configure(self, environment: BaseEnvironment) -> None:
        if isinstance(self.config_source, dict):
            raise ValueError("Give `config` the path of a config.toml.")
        config = self.config_source.read_text() if self.config_source else ""
        write = f"printf %s {shlex.quote(config)} > {MYCO_HOME}/config.toml"
        await self.exec_as_agent(environment, f"mkdir -p {MYCO_HOME} && {write}")

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        if not self.model_name:
            raise ValueError("Choose a model, with --model PROVIDER/ID.")
        # The container is the sandbox, and a task may have to change any part of it.
        flags = f"--json --sandbox off --model {shlex.quote(self.model_name)} {self.build_cli_flags()}"
        await self.exec_as_agent(
            environment,
            f"{MYCO} {flags} -p -- {shlex.quote(instruction)} < /dev/null | tee {LOGS}/{EVENTS} | tail -n 1",
            env={"MYCO_HOME": MYCO_HOME, **self._provider_variables(self.model_name)},
        )

    def populate_context_post_run(self, context: AgentContext) -> None:
        usages = self._read_usages()
        if not usages:
            return

        def total(*fields: str) -> int:
            return sum(usage[field] for usage in usages for field in fields)

        context.n_input_tokens = total("inputTokens", "cacheReadTokens", "cacheWriteTokens")
        context.n_cache_tokens = total("cacheReadTokens")
        context.n_output_tokens = total("outputTokens")
        costs = [usage["costUsd"] for usage in usages]
        context.cost_usd = None if None in costs else sum(costs)

    def _provider_variables(self, model: str) -> dict[str, str]:
        """The key and address of the model's provider, and of no other. `--agent-env` passes on anything else."""
        provider = model.split("/")[0].upper()
        names = [f"{provider}_{suffix}" for suffix in ("API_KEY", "AUTH_TOKEN", "BASE_URL", "OPENAI_API_KEY", "OPENAI_ENDPOINT")]
        return {name: value for name in names if (value := self._get_env(name))}

    def _read_usages(self) -> list[dict]:
        """The usage of each request. A trial that ran out of time has no result, and may end in half a line."""
        path = self.logs_dir / EVENTS
        whole_lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        events = map(json.loads, whole_lines)
        return [event["usage"] for event in events if event["type"] in ("reply", "summarised")]
