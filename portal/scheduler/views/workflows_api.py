"""A workflow's graph in the API. It is flat: an edge leads from each box to its first members."""

import uuid
from collections import Counter

from pydantic import Field

from portal.clock import utcnow
from portal.db import get
from portal.scheduler.diagrams import loading
from portal.scheduler.diagrams.graph import Edge, Id, columns
from portal.scheduler.jobs.models import Job
from portal.web.access import viewers
from portal.web.api import Output, api_blueprint

api = api_blueprint("workflows")


class NodeInfo(Output):
    id: uuid.UUID
    name: str
    team: str
    state: str = Field(description="How it is stopped, or else the state of its latest run.")
    box_id: uuid.UUID | None
    column: int
    row: int
    outside: bool = Field(description="It is not in the box that the graph is of.")


class GraphInfo(Output):
    nodes: list[NodeInfo]
    edges: list[Edge] = Field(description="From a job to one that waits for it, or a box's first.")
    complete: bool


@api.get("/jobs/<uuid:job_id>/dependencies")
@viewers
@api.output(GraphInfo)
def read_graph(job_id: uuid.UUID) -> GraphInfo:
    """The jobs of this one's box, and all that are upstream and downstream of them."""
    job = get(Job, job_id, "job")
    workflow = loading.around(job)
    graph, runs = workflow.graph, loading.latest_runs(workflow.nodes, utcnow())[0]
    edges = [(first, then) for first, then in graph.edges if graph.box_of[first] != then]
    edges += [(box, key) for key, box in graph.box_of.items() if box and not graph.before[key]]
    before: dict[Id, list[Id]] = {key: [] for key in workflow.nodes}
    for first, then in edges:
        before[then].append(first)
    column, rows, nodes = columns(before), Counter[int](), []
    for key, node in workflow.nodes.items():
        state = node.stopped_as or (runs[key].state if key in runs else "no run yet")
        is_outside = job.is_box and job.id not in graph.inwards(key)
        place = {"column": column[key], "row": rows[column[key]], "outside": is_outside}
        nodes.append(NodeInfo.model_validate(node._asdict() | place | {"state": state}))
        rows[column[key]] += 1
    return GraphInfo(nodes=nodes, edges=edges, complete=workflow.is_complete)
