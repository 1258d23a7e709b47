"""MCP over streamable HTTP: one `tools/call`, on a server that is stateless or stateful."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress

from concursus.hosting.wrapper import META
from concursus.hosting.wrapper.monitor import PULSE, LogEvent
from concursus.invoke.call import Call, CallFailed, Reply
from concursus.invoke.channel import Channel, status_of
from concursus.invoke.greeting import CLIENT, GREETING
from concursus.invoke.reply import wanted_keys
from concursus.invoke.request import arguments_of
from concursus.invoke.rpc import RpcError, ask, context_for, reply_with, well_formed, with_files
from concursus.jsonvalue import Json, canonical

_SESSION, _VERSION = "mcp-session-id", "mcp-protocol-version"
#: From this revision on there is no greeting. Each request says what one would, and headers mirror it.
_UNGREETED = "2026-07-28"
_INTRODUCTION = {
    "io.modelcontextprotocol/protocolVersion": _UNGREETED,
    "io.modelcontextprotocol/clientCapabilities": {},
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/logLevel": "info",
}
_NO_SUCH_GREETING = (-32020, -32022, -32600, -32601, -32602)
_SEVERE = ("error", "critical", "alert", "emergency")


async def talk(channel: Channel) -> Reply:
    server, arguments = _Server(channel), arguments_of(channel.call)
    try:
        with well_formed("MCP"):
            try:
                await server.greet()
                tool = await server.tool()
            except CallFailed as failure:
                failure.sent = False  # no tool has been called
                raise
            result = await server.call(tool, arguments)
            return reply_with(_answer(result, channel.call), result.get("_meta"), channel)
    finally:
        await server.leave()


class _Server:
    """As one call knows it."""

    def __init__(self, channel: Channel) -> None:
        self._channel, self._entry = channel, channel.call.entry
        self._headers = {"accept": "application/json, text/event-stream"}
        self._greeted = True

    async def greet(self) -> None:
        try:
            greeting = await self._ask("initialize", GREETING)
        except CallFailed as failure:
            if not _wants_no_greeting(failure):
                raise
            self._greeted, self._headers[_VERSION] = False, _UNGREETED
            return
        self._headers[_VERSION] = greeting["protocolVersion"]
        await self._tell({"method": "notifications/initialized"})

    async def tool(self) -> dict[str, Json]:
        """The tool to call. Without a greeting its schema is needed too, for the headers that it asks for."""
        wanted, tools = self._entry.tool, []
        if wanted and self._greeted:
            return {"name": wanted}
        async for page in self._pages():
            tools += page
            if found := [tool for tool in page if tool["name"] == wanted]:
                return found[0]
        if wanted or len(tools) == 1:
            return {"name": wanted} if wanted else tools[0]
        named = ", ".join(tool["name"] for tool in tools[:20])
        raise CallFailed(
            f"the server has {len(tools)} tools; set runtime.tool to one of: {named}", final=True
        )

    async def call(self, tool: dict[str, Json], arguments: dict[str, Json]) -> dict[str, Json]:
        meta = {"progressToken": 1} | (context_for(self._channel) if self._channel.wrapped else {})
        if not self._greeted:
            mirrored = [("mcp-name", tool["name"]), *_parameters(tool.get("inputSchema"), arguments)]
            self._headers |= {name: _header_text(value) for name, value in mirrored}
        return await self._ask("tools/call", {"name": tool["name"], "arguments": arguments, "_meta": meta})

    async def leave(self) -> None:
        is_runtime = self._channel.aws and self._entry.backend != "gateway"  # its session is stopped instead
        if _SESSION in self._headers and self._greeted and not is_runtime:
            with suppress(CallFailed, TimeoutError):
                async with asyncio.timeout(2), self._channel.send(None, self._headers, "DELETE"):
                    pass

    async def _pages(self) -> AsyncIterator[list[dict[str, Json]]]:
        page = await self._ask("tools/list", {})
        yield page["tools"]
        while cursor := page.get("nextCursor"):
            page = await self._ask("tools/list", {"cursor": cursor})
            yield page["tools"]

    async def _ask(self, method: str, params: dict[str, Json]) -> dict[str, Json]:
        if not self._greeted:
            self._headers["mcp-method"] = method
            params = params | {"_meta": params.get("_meta", {}) | _INTRODUCTION}
        result = await ask(self._channel, method, params, self._headers, self._is_news)
        if session := self._channel.heard.get(_SESSION):  # its id is the server's to choose, never ours
            self._headers.setdefault(_SESSION, session)
        return result

    async def _tell(self, message: dict[str, Json]) -> None:
        async with self._channel.send({"jsonrpc": "2.0", **message}, self._headers):
            pass

    async def _is_news(self, message: dict[str, Json]) -> bool:
        if "method" not in message:
            return False
        if "id" in message:  # the tool waits for an answer to this
            if message["method"] != "ping":
                raise _unanswerable(message["method"])
            await self._tell({"id": message["id"], "result": {}})
        self._channel.call.emit(_event(message["method"], message.get("params") or {}))
        return True


def _wants_no_greeting(failure: CallFailed) -> bool:
    if isinstance(failure, RpcError) and failure.rpc_code in _NO_SUCH_GREETING:
        return True
    return status_of(failure) == 400 or "(400)" in str(failure)  # AgentCore passes on only the status


def _parameters(schema: Json, value: Json) -> Iterator[tuple[str, Json]]:
    """The arguments that a tool's schema wants in headers too."""
    if not isinstance(schema, dict) or value is None:
        return
    if "x-mcp-header" in schema:
        yield f"mcp-param-{schema['x-mcp-header']}".lower(), value
    elif isinstance(value, dict):
        for name, inner in schema.get("properties", {}).items():
            yield from _parameters(inner, value.get(name))


def _header_text(value: Json) -> str:
    text = value if isinstance(value, str) else canonical(value)
    is_plain = re.fullmatch(r"[ -~]*", text) and text == text.strip() and not text.startswith("=?")
    return text if is_plain else f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def _unanswerable(what: str) -> CallFailed:
    return CallFailed(f"the tool asked for {what}, and a run cannot answer", final=True)


def _event(method: str, params: dict[str, Json]) -> LogEvent:
    if params.get("logger") == META:
        return LogEvent.of(params["data"])
    if method == "notifications/message":
        return LogEvent("error" if params.get("level") in _SEVERE else "log", str(params.get("data")))
    if method == "notifications/progress":
        amounts = {key: params[key] for key in ("progress", "total") if key in params}
        return LogEvent("progress", params.get("message") or "", amounts)
    return PULSE


def _answer(result: dict[str, Json], call: Call) -> Json:
    if result.get("resultType") == "input_required":
        raise _unanswerable("more input")
    blocks = [block.get("resource", block) for block in result.get("content") or ()]
    text = "\n".join(block["text"] for block in blocks if "text" in block)
    links = "\n".join(block["uri"] for block in blocks if block.get("type") == "resource_link")
    if result.get("isError"):
        raise CallFailed(f"the tool failed: {text}")
    value = result.get("structuredContent")
    # That is how the SDK's servers wrap whatever is not an object.
    if isinstance(value, dict) and value.keys() == {"result"} and "result" not in wanted_keys(call.entry):
        value = value["result"]
    files = [(b[key], b.get("mimeType")) for b in blocks for key in ("data", "blob") if key in b]
    return with_files((text or links) if value is None else value, files, call)
