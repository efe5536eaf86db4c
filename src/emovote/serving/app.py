"""The server's addresses."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from emovote import __version__
from emovote.data.formats.table import MAX_TEXT_CHARACTERS
from emovote.serving import explaining, limits, schemas
from emovote.serving.classes import classes
from emovote.serving.guard import BODY, Guard, refuse, reply
from emovote.serving.limits import Refusal
from emovote.serving.page import make_page
from emovote.serving.served import Served

REFUSALS = {
    400: "The body is not JSON.",
    401: "The server has a key, and this is not it.",
    403: "Another site's page asks, or another host is named.",
    408: f"The body took over {limits.BODY_SECONDS} seconds.",
    413: f"Over {limits.BODY_BYTES:,} bytes, {limits.REQUEST_TEXTS:,} texts, or "
    f"{MAX_TEXT_CHARACTERS:,} characters in a text ({limits.EXPLAINED_CHARACTERS:,} to explain).",
    415: "The Content-Type is not application/json.",
    422: "A field is missing, unknown or wrong.",
    429: "Too many texts are waiting.",
    503: "A member's API failed, or has reached its spending cap.",
}


class Posted(APIRoute):
    """FastAPI only describes the body: its own reading is slower, and its errors quote texts."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if "POST" not in (self.methods or ()):
            return super().get_route_handler()
        endpoint, kind = self.endpoint, self.endpoint.__annotations__["body"]

        async def handle(request: Request) -> Response:
            return reply(await endpoint(schemas.parse(request.scope.pop(BODY), kind), request))

        return handle


def make_app(served: Served, key: str = "") -> FastAPI:
    app = FastAPI(
        title="emovote",
        summary="The emotions that people perceive in text.",
        version=__version__,
        docs_url=None,  # those pages load their code from another site
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers={404: _no_such_address, 405: _no_such_address},
        generate_unique_id_function=lambda route: route.name,
    )
    app.router.route_class = Posted
    app.add_middleware(Guard, key=key)
    # The guard checks the key. This puts it in the description.
    keyed = [Depends(HTTPBearer(auto_error=False))] if key else []
    page, about = make_page(), served.about()

    def post(path: str, refusals: dict[int, str] = REFUSALS) -> Callable[[Any], Any]:
        responses: dict[int | str, dict[str, Any]] = {
            status: {"model": schemas.Problem, "description": why}
            for status, why in refusals.items()
        }
        return app.post(path, responses=responses, dependencies=keyed)

    @post("/predict")
    async def predict(body: schemas.ToLabel, request: Request) -> schemas.Answers:
        """Each text's labels and scores, as `emovote predict --scores` gives them."""
        way = served.way(body.track, body.threshold)
        answers = await served.answers(body.texts, body.language, way, request.is_disconnected)
        return {"track": way.track, "results": answers}

    @post("/")
    async def classify(body: schemas.ToClassify, request: Request) -> list[list[schemas.Class]]:
        """Hugging Face's text classification: for each text, its labels, likeliest first."""
        way, asked = served.way(None), body.parameters or schemas.Parameters()
        answers = await served.answers(body.inputs, asked.language, way, request.is_disconnected)
        return [classes(answer, way.track, asked) for answer in answers]

    @post("/explain", REFUSALS | {409: "The model has an API member."})
    async def explain(body: schemas.ToExplain, request: Request) -> schemas.Explanation:
        """How far each score falls when each word is left out."""
        return await explaining.explain(served, body, request.is_disconnected)

    @app.get("/model", response_model=schemas.About, dependencies=keyed)
    async def describe() -> Response:
        """The model's tracks, labels, languages and cut points."""
        return reply(about)

    @app.get("/health", response_model=schemas.Health)
    async def health() -> Response:
        """It answers once the model is loaded, however long the queue is, and needs no key."""
        return reply({"status": "ok"})

    @app.get("/", response_class=HTMLResponse)
    async def show_page() -> Response:
        """A page to try the model on."""
        return page

    return app


async def _no_such_address(_: Request, error: Any) -> Response:
    known = "POST /predict, / or /explain, or GET /, /model, /health or /openapi.json"
    response = refuse(Refusal(error.status_code, f"You can {known}."))
    response.headers.update(error.headers or {})
    return response
