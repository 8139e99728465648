"""Single sign-on: the provider says who someone is, and their groups say what they may do."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit, credentials, people, teams
from portal.accounts.models import GroupRule, Role, Token, User, UserRole
from portal.db import db, settings, transaction
from portal.errors import Forbidden, Invalid
from portal.fields import Address, Input, Line, Required, Slug, parse


class NewGroupRule(Input):
    group: Annotated[Line, Field(max_length=300), Required]
    role: Role
    team: Slug | None = None
    trust: bool = False


def rules() -> Sequence[GroupRule]:
    return db.session.scalars(sa.select(GroupRule).order_by(GroupRule.group, GroupRule.id)).all()


@transaction()
def add_rule(actor: User, given: NewGroupRule, now: datetime) -> None:
    team = teams.by_name(given.team) if given.team else None
    if given.team and team is None:
        raise Invalid(f"There is no team {given.team}.", "team")
    if team and team.trusted and given.role is not Role.ADMIN and not given.trust:
        raise Invalid(
            f"{teams.trust_warning(team, [])} Confirm that you trust this whole group so.", "trust"
        )
    db.session.add(GroupRule(group=given.group, role=given.role, team=team))
    audit.record(
        actor, "sign_on.group_mapped", given.group, now, f"{given.role} {given.team or ''}".strip()
    )


@transaction()
def remove_rule(actor: User, rule: GroupRule, now: datetime) -> None:
    db.session.delete(rule)
    audit.record(actor, "sign_on.group_unmapped", rule.group, now, rule.role)
    # Rota learns of people's groups only as they sign in, so all who hold this role must again.
    holders = sa.select(User).where(User.sso_subject.is_not(None), User.serving_as(rule.role))
    for user in db.session.scalars(holders):
        credentials.sign_out_everywhere(user)
        user.vouched_at = None


def sign_in(claims: Mapping[str, Any], now: datetime) -> User:
    groups = claims.get(settings().oidc_groups_claim) or []
    subject = f"{claims['iss']} {claims['sub']}"
    with transaction():
        teams.lock_accounts()
        given = [
            rule
            for rule in rules()
            if rule.group in ([groups] if isinstance(groups, str) else groups)
        ]
        user = db.session.scalar(sa.select(User).filter_by(sso_subject=subject))
        if user is None and given:
            user = _first_time(subject, claims, now)
        if user:
            user.vouched_at = now
            _follow(user, given, now)
    if user is None or not given or not user.active:
        raise Forbidden(
            "Your company account has no access to Rota. Ask an admin to map one of your groups."
        )
    return user


def _first_time(subject: str, claims: Mapping[str, Any], now: datetime) -> User:
    try:
        email = parse(Address, {"email": claims.get("email")}).email
    except Invalid:
        raise Forbidden("The sign-on provider gave no email address for you.") from None
    user = db.session.scalar(sa.select(User).filter_by(email=email))
    if user and (user.sso_subject or claims.get("email_verified") is not True):
        raise Forbidden(
            f"Rota already has an account for {email}, and the provider has not shown that it is yours."
        )
    name = "".join(filter(str.isprintable, str(claims.get("name") or email.partition("@")[0])))[
        :100
    ]
    user = user or User(email=email, name=name, created_at=now)
    user.sso_subject, user.password_hash = subject, None
    db.session.add(user)
    db.session.flush()
    credentials.void_links(user)
    return user


def _follow(user: User, given: Sequence[GroupRule], now: datetime) -> None:
    roles, joined = {rule.role for rule in given}, {rule.team for rule in given if rule.team}
    if (roles, joined) == (user.roles, set(user.teams)):
        return
    had_an_admin, kept = user.is_admin, {row.role: row for row in user.role_rows}
    user.role_rows, user.teams = (
        [kept.get(role) or UserRole(role=role) for role in roles],
        list(joined),
    )
    if had_an_admin and given:
        people.keep_an_admin()
    if not given:
        credentials.sign_out_everywhere(user)
        db.session.execute(sa.delete(Token).filter_by(user_id=user.id))
    detail = f"roles: {', '.join(sorted(roles)) or 'none'}; teams: {', '.join(sorted(t.name for t in joined)) or 'none'}"
    audit.record("single sign-on", "person.changed", user.email, now, detail)
