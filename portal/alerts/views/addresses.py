"""A team's private addresses in the API, and deleting one on the page. No view reads a URL back."""

from collections.abc import Collection
from typing import Any

from flask import Blueprint, Response
from pydantic import BaseModel, Field

from portal.accounts import access
from portal.accounts.models import Right
from portal.alerts import addresses
from portal.alerts.models import AlertChannel
from portal.clock import utcnow
from portal.fields import Slug, parse
from portal.web.access import actor, developers, viewers
from portal.web.api import Output, api_blueprint, list_of
from portal.web.pages import redirect_to

blueprint = Blueprint("alert_addresses", __name__, url_prefix="/alerts/addresses")
api = api_blueprint("alert_addresses")


class AddressTeam(BaseModel):
    team: Slug | None = None


class AddressBody(addresses.Url, AddressTeam):
    pass


class AddressInfo(Output):
    name: str
    team: str
    channel: AlertChannel
    target: str = Field(description="The part of the URL that may be shown.")
    rules: int = Field(description="How many rules use it.")
    readable: bool = Field(description="False if it was stored with a secret key that is lost.")


def describe_addresses(team_ids: Collection[int]) -> list[AddressInfo]:
    rules = addresses.count_rules(team_ids)
    return [
        AddressInfo(
            name=address.name,
            team=address.team.name,
            channel=address.channel,
            target=address.target,
            rules=rules.get((address.team_id, address.name), 0),
            readable=addresses.is_readable(address),
        )
        for address in addresses.of_teams(team_ids)
    ]


@blueprint.post("/<team>/<name>/delete")
@developers
def delete(team: str, name: str) -> Response:
    addresses.delete(actor(), access.chosen_team(actor(), team), name, utcnow())
    return redirect_to("alerts.index", f"{name} is deleted.")


@api.get("/alerts/addresses")
@viewers
@api.input(AddressTeam, location="query", arg_name="asked")
@api.output(list_of(AddressInfo))
def list_addresses(asked: AddressTeam) -> dict[str, Any]:
    return {"items": describe_addresses([access.chosen_team(actor(), asked.team, Right.READ).id])}


@api.put("/alerts/addresses/<name>")
@developers
@api.input(AddressTeam, location="query", arg_name="asked")
@api.input(AddressBody, arg_name="body")
@api.output(AddressInfo)
def set_address(name: str, asked: AddressTeam, body: AddressBody) -> AddressInfo:
    team = access.chosen_team(actor(), body.team or asked.team)
    new = parse(addresses.NewAddress, {"name": name, "url": body.url, "channel": body.channel})
    addresses.put(actor(), team, new, utcnow())
    return next(each for each in describe_addresses([team.id]) if each.name == new.name)


@api.delete("/alerts/addresses/<name>")
@developers
@api.input(AddressTeam, location="query", arg_name="asked")
@api.output({}, 204)
def delete_address(name: str, asked: AddressTeam) -> str:
    addresses.delete(actor(), access.chosen_team(actor(), asked.team), name, utcnow())
    return ""
