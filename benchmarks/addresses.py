"""Every page and API call, by group. A name in braces stands for something that `benchmarks.pages` stored.

A POST has its body after a space. `@name` there is a file to upload.
"""

RECORDS = ("decisions", "events", "proposals", "services", "journal")
LISTS = ("runs", "evaluations", "artifacts", "pauses")
ADMIN = ("run", "decision", "proposal", "event", "journalentry", "servicestatus", "evaluationrecord")

OF_A_RUN = [
    "/?run={run}",
    "/service/?run={run}&service={service}",
    "/agents/?run={run}",
    "/decisions/?run={run}",
    "/decisions/?run={run}&role=D",
    "/decisions/?run={run}&service={service}",
    "/decisions/?run={run}&show=actions",
    "/decisions/?run={run}&show=troubled",
    "/decisions/?run={run}&show=proposals&role=E&outcome=lost",
    "/decisions/?run={run}&before=500&open=499",
    "/decisions/?run={run}&since=2026-01-05T00:05Z&until=2026-01-05T01:00Z",
    "/evidence/?run={run}",
    "/evidence/?run={run}&show=verified",
    "/learning/?run={run}",
    "/comparison/?run={run}",
    "/comparison/trends/?run={run}",
    "/comparison/objectives/?run={run}",
    "/comparison/responses/?run={run}",
    "/run/?run={run}",
]
LISTS_OF_A_RUN = [
    *(f"/api/v1/{name}/?run={{run}}" for name in RECORDS),
    "/api/v1/decisions/?run={run}&role=D",
    "/api/v1/proposals/?run={run}&outcome=refused",
    "/api/v1/proposals/?run={run}&outcome=refused&limit=20",  # a page that is full at any size
    "/api/v1/journal/?run={run}&unresolved=true",
]


def of(run, addresses):
    return [
        one.replace("{run}", f"{{{run}}}").replace("{service}", f"{{{run}_service}}") for one in addresses
    ]


def downloads(run):
    pages = [f"/download/{form}/" for form in ("csv", "report")]
    calls = [f"/api/v1/comparisons/{form}/" for form in ("csv", "report")]
    return [f"{path}?run={{{run}}}" for path in (*pages, *calls)]


GROUPS = {
    ("Pages of a simulation", "100 services"): of("wide", OF_A_RUN),
    ("Pages of a replay", "9 days"): of("long", OF_A_RUN),
    ("Other pages", "100 runs"): [
        *("/", "/runs/", "/runs/?q=none", "/runs/new/", "/runs/new/simulate/", "/login/", "/login/used/"),
        *("/healthz", "/readyz", "/metrics", "/api/docs/"),
    ],
    ("Comparisons of runs", "5 runs"): [
        f"{path}?{{several}}" for path in ("/comparison/", "/comparison/trends/", "/download/csv/")
    ],
    ("The admin", "All of these"): [
        *("/admin/", "/admin/auth/user/", "/admin/controlplane/writerlease/", "/admin/controlplane/run/add/"),
        *(
            f"/admin/controlplane/{model}/{one}"
            for model in (*ADMIN, "pause", "artifact")
            for one in ("", "1/change/")
        ),
    ],
    ("API lists and single records", "All of these"): [
        *("/api/v1/", "/api/v1/leases/", "/api/v1/runs/{wide}/", "/api/v1/runs/{wide}/series-names/"),
        *(f"/api/v1/{name}/{one}" for name in (*RECORDS, *LISTS) for one in ("", "1/")),
        *of("wide", LISTS_OF_A_RUN),
    ],
    ("The API's schema", "None"): ["/api/schema/"],
    ("A time series or stored trace", "9 days"): [
        "/api/v1/runs/{long}/series/?policy=coordinated&service={long_service}",
        "/api/v1/artifacts/1/content/",
    ],
    ("CSV and HTML reports", "9 days, or 100 services"): [*downloads("long"), *downloads("wide")],
    ("Starting, stopping, pausing, resolving", "All of these"): [
        "/api/v1/runs/ kind=simulate",
        "/runs/new/simulate/ scenario=quiet-night",
        *(f"{top}/runs/{{long}}/{action}/ " for top in ("", "/api/v1") for action in ("repeat", "cancel")),
        *("/writes/pause/ ", "/writes/resume/ ", "/api/v1/pauses/ ", "/api/v1/pauses/resume/ "),
        *(f"{top}/journal/{{unknown}}/resolve/ note=Checked" for top in ("", "/api/v1")),
        "/admin/controlplane/run/ action=repeat&_selected_action={long}",
        "/logout/ ",
    ],
    ("Checking a password, slow on purpose", "None"): ["/login/ username=kim&password=wrong"],
    ("Uploading a trace", "16 days"): ["/api/v1/traces/ @trace"],
    ("Exporting a snapshot", "100 services"): [
        f"{path}?run={{wide}}" for path in ("/download/snapshot/", "/api/v1/snapshots/export/")
    ],
    ("Importing a snapshot", "100 services"): ["/runs/import/ @snapshot", "/api/v1/snapshots/ @snapshot"],
}
_VIEWS = dict.fromkeys(one.partition("?")[0] + "?run={run}&service={service}" for one in OF_A_RUN)
DRAWN = {
    ("Chromium draws trends, on a first visit", "9 days"): ["/comparison/trends/?run={long}"],
    ("Chromium draws a replay's views", "9 days"): of("long", _VIEWS),
    ("Chromium draws a simulation's views", "100 services"): of("wide", _VIEWS),
}
