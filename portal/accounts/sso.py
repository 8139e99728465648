"""Single sign-on: the provider says who someone is, and their groups say what they may do."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

import sqlalchemy as sa
from pydantic import Field

from portal.accounts import audit, credentials, people, sessions, teams, tokens
from portal.accounts.identity import Identity
from portal.accounts.models import TEAM_ROLES, GroupRule, Memberships, Role, User
from portal.db import db, get, transaction
from portal.errors import Conflict, Forbidden, Invalid
from portal.fields import Input, Line, Required, Slug

ACTOR = "single sign-on"

_NO_GROUP = (
    "Your company account has no access to Rota. "
    "Ask an admin to map one of your groups, or to invite you."
)
_GROUPS_WITHHELD = (
    "Your company account is in more groups than the provider will list, so Rota cannot tell what "
    "you may do. Nothing in Rota has changed. Ask an admin to have the provider send only the "
    "groups that are assigned to the application."
)
_HOW_TO_LINK = (
    "Sign in with your password and choose “Link your company account” on your account page, "
    "or use an invitation or another one-time link from an admin."
)


class NewGroupRule(Input):
    group: Annotated[Line, Field(max_length=300), Required]
    role: Role
    team: Slug | None = None
    trust: bool = False


def rules() -> Sequence[GroupRule]:
    return db.session.scalars(sa.select(GroupRule).order_by(GroupRule.group, GroupRule.id)).all()


@transaction()
def add_rule(actor: User, rule: NewGroupRule, now: datetime) -> bool:
    """Returns False if there is already exactly this rule."""
    teams.lock_accounts()
    team = teams.by_name(rule.team) if rule.team else None
    if rule.team and team is None:
        raise Invalid(f"There is no team {rule.team}.", "team")
    if any((r.group, r.role, r.team) == (rule.group, rule.role, team) for r in rules()):
        return False
    may_edit = rule.role is not Role.ADMIN and _narrowed_by({rule.role}) is None
    if team and team.trusted and may_edit and not rule.trust:
        raise Invalid(
            f"{teams.trust_warning(team, [])} Confirm that you trust everyone in this group with that power.",
            "trust",
        )
    db.session.add(GroupRule(group=rule.group, role=rule.role, team=team))
    audit.record(
        actor, "sign_on.group_mapped", rule.group, now, f"{rule.role} {rule.team or ''}".strip()
    )
    return True


@transaction()
def remove_rule(actor: User, rule_id: int, now: datetime) -> int:
    """Returns how many people must sign in again."""
    teams.lock_accounts()
    rule = get(GroupRule, rule_id, "mapping")
    audit.record(actor, "sign_on.group_unmapped", rule.group, now, rule.role)
    # Rota learns a person's groups only at sign-in, so everyone with this role must sign in again.
    query = sa.select(User).where(User.follows_groups, User.active_with_role(rule.role))
    holders = db.session.scalars(query).all()
    for user in holders:
        credentials.sign_out_everywhere(user)
        user.vouched_at = None
    db.session.delete(rule)
    return len(holders)


def granted_to(identity: Identity) -> tuple[set[Role], Memberships]:
    """The roles and teams that this person's groups map to."""
    matched = [rule for rule in rules() if rule.group in identity.groups]
    joined = {
        team: _narrowed_by({rule.role for rule in matched if rule.team is team})
        for team in {rule.team for rule in matched if rule.team}
    }
    return {rule.role for rule in matched}, joined


def _narrowed_by(roles: set[Role]) -> Role | None:
    """Returns the role to which these mappings limit a person in their team, or None for no limit.

    Without it, a developer of one team who is mapped to view another could edit that one too.
    Mapping the admin role or a desk role to a team only makes the person a member.
    """
    named = {Role.VIEWER if role is Role.AUDITOR else role for role in roles} & TEAM_ROLES.keys()
    highest = max(named, key=TEAM_ROLES.__getitem__, default=None)
    return None if highest is Role.DEVELOPER else highest


def sign_in(identity: Identity, origin: str, now: datetime) -> User:
    try:
        with transaction():
            teams.lock_accounts()
            user = _linked_to(identity) or _create_or_link(identity, now)
            _require_active(user)
            _sync_with_groups(user, identity, now)
        # This comes after the commit, so that someone who has left their groups loses their roles.
        if not user.roles:
            raise Forbidden(_NO_GROUP)
    except Forbidden as refusal:
        if known := _linked_to(identity) or _with_address_of(identity):
            reason = f"single sign-on refused {identity.label}: “{refusal.message}”"
            sessions.record_failure(known, reason, origin, now)
        raise
    return user


def link_by_password(user: User, current: str, identity: Identity, now: datetime) -> None:
    """The signed-in owner links their account, whatever address the provider gives."""
    with credentials.confirmed_by_password(user, current):
        _link(user, identity, "confirmed with the password", now)
        _sync_with_groups(user, identity, now)


@transaction()
def link_by_one_time_link(secret: str, identity: Identity, now: datetime) -> User:
    user = credentials.use_link(secret, now)
    _link(user, identity, "confirmed with a one-time link", now)
    _sync_with_groups(user, identity, now)
    return user


def require_unlinked(identity: Identity) -> None:
    if other := _linked_to(identity):
        raise Conflict(f"This company account is already linked to {other.email} in Rota.")


def _linked_to(identity: Identity) -> User | None:
    return db.session.scalar(sa.select(User).filter_by(sso_subject=identity.subject))


def _with_address_of(identity: Identity) -> User | None:
    return db.session.scalar(sa.select(User).filter_by(email=identity.email))


def _require_active(user: User) -> None:
    if not user.active:
        raise Forbidden("Your account in Rota is deactivated. Ask an admin to reactivate it.")


def _create_or_link(identity: Identity, now: datetime) -> User:
    user = _with_address_of(identity)
    roles, _ = granted_to(identity)
    if rules() and identity.groups_withheld:
        raise Forbidden(_GROUPS_WITHHELD)
    # Where groups are not in use, as with Google, having been invited is enough.
    if not roles and (user is None or (rules() and identity.groups)):
        raise Forbidden(_NO_GROUP)
    if identity.email is None:
        raise Forbidden(
            "The provider gave no email address for you. Ask an admin to have it send one, "
            "or to invite you."
        )
    if user is None:
        name = identity.name or identity.email.partition("@")[0]
        user = User(email=identity.email, name=name, sso_subject=identity.subject, created_at=now)
        db.session.add(user)
        db.session.flush()
        audit.record(ACTOR, "person.added", user.email, now)
    elif user.sso_subject:
        raise Forbidden(
            f"Rota's account for {user.email} is linked to another company account. "
            "If it is yours, ask an admin to unlink it."
        )
    elif identity.email_verified:
        _link(user, identity, "the provider has verified the address", now)
    else:
        raise Forbidden(
            f"Rota already has an account for {user.email}, and the provider has not shown that "
            f"it is yours. {_HOW_TO_LINK}"
        )
    return user


def _link(user: User, identity: Identity, proof: str, now: datetime) -> None:
    require_unlinked(identity)
    user.sso_subject = identity.subject
    # A password would still work after the provider had removed the person.
    credentials.set_password_hash(user, None)
    audit.record(user, "person.linked", user.email, now, f"to {identity.label}; {proof}")


def _sync_with_groups(user: User, identity: Identity, now: datetime) -> None:
    """Gives the person the roles and teams that their groups map to.

    Roles that an admin gave stay until one of the person's groups is mapped. From then on, a
    missing list of groups counts as an empty one, because providers leave the claim out for
    someone who is in no group.
    """
    if user.follows_groups and identity.groups_withheld:
        raise Forbidden(_GROUPS_WITHHELD)
    roles, joined = granted_to(identity)
    user.vouched_at = now
    user.follows_groups = user.follows_groups or bool(roles)
    if not user.follows_groups or (roles, joined) == (user.roles, user.memberships):
        return
    was_admin = user.is_admin
    user.set_roles(roles)
    user.set_memberships(joined)
    if was_admin and roles and not people.admin_exists():
        raise Forbidden(
            "You are Rota's only admin, and none of your groups is mapped to the role admin. "
            "Map one of them, or make someone else an admin first."
        )
    audit.record(ACTOR, "person.changed", user.email, now, people.describe_access(roles, joined))
    if not roles:
        credentials.sign_out_everywhere(user)
        tokens.revoke_all(ACTOR, user, "no group gives access any more", now)
