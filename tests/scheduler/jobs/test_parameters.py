"""The rules for a parameter's definition and for its values."""

import pytest

from portal.errors import Invalid
from portal.executor.attempt import as_text
from portal.fields import parse
from portal.scheduler.jobs import parameters
from portal.scheduler.jobs.parameters import Parameter

INTEGER, NUMBER, DATE = ({"type": kind} for kind in ("integer", "number", "date"))
BOOLEAN, CHOICE = {"type": "Boolean"}, {"type": "choice", "choices": ["EU", "us", 7]}


def value_for(definition, given):
    declared = {"P": parse(Parameter, {"name": "P", **definition})}
    return parameters.check(declared, {} if given is ... else {"P": given})["P"]


@pytest.mark.parametrize(
    ("definition", "given", "value", "variable"),
    [
        (INTEGER, " 42 ", 42, "42"),
        (INTEGER, 42.0, 42, "42"),
        (INTEGER, "1'250", 1250, "1250"),
        ({"pattern": r"[\w.-]{1,255}"}, "a_1.b", "a_1.b", "a_1.b"),
        (INTEGER, "1_250_000", 1250000, "1250000"),
        (INTEGER, 2**63 - 1, 2**63 - 1, str(2**63 - 1)),
        (NUMBER, "19,90", 19.9, "19.9"),
        (NUMBER, "1.250,50", 1250.5, "1250.5"),
        (NUMBER, "1,250.50", 1250.5, "1250.5"),
        (NUMBER, "0,125", 0.125, "0.125"),
        (NUMBER, 1.125, 1.125, "1.125"),
        (NUMBER, 1e-7, 1e-7, "0.0000001"),
        (BOOLEAN, "Yes", True, "true"),
        (BOOLEAN, ..., False, "false"),
        (BOOLEAN | {"default": "on"}, 0, False, "false"),
        (DATE, "25/3/2027", "2027-03-25", "2027-03-25"),
        (CHOICE, " eu", "EU", "EU"),
        (CHOICE, 7, "7", "7"),
        ({}, 42, "42", "42"),
        ({}, " $(id)\n", " $(id)\n", " $(id)\n"),
        ({}, ..., None, ""),
        ({"default": "main"}, ..., "main", "main"),
        ({"default": "main"}, "", "", ""),
        (INTEGER | {"default": "0", "required": True}, ..., 0, "0"),
        ({"pattern": "a|b"}, "b", "b", "b"),
    ],
)
def test_a_value_as_people_give_it(definition, given, value, variable):
    found = value_for(definition, given)
    assert (repr(found), as_text(found)) == (repr(value), variable)


@pytest.mark.parametrize(
    ("definition", "given", "says"),
    [
        (INTEGER, "42; rm -rf", "Give a whole number."),
        (INTEGER, "4.5", "Give a whole number."),
        (INTEGER, True, "Give a whole number."),
        (INTEGER, "٤٢", "Give a whole number."),
        (INTEGER, "1.250", "two ways"),
        (INTEGER, 2**63, "too large"),
        (NUMBER, "1,250", "two ways"),
        (INTEGER, "42,100", "one whole number"),
        (INTEGER, "42 100", "one whole number"),
        ({"pattern": r"\d+"}, "٤٢", "must match"),
        (NUMBER, "nan", "Give a number."),
        (NUMBER, "0.12345678901234567891", "at most 15 digits"),
        (INTEGER | {"min": 1, "max": 9}, 0, "Use 1 or more."),
        (INTEGER | {"min": 1, "max": 9}, 10, "Use 9 or less."),
        (DATE | {"max": "2027-01-31"}, "2027-02-01", "Use 2027-01-31 or earlier."),
        (DATE, "3/4/2027", "two ways"),
        (BOOLEAN, "maybe", "true or false"),
        (CHOICE, "asia", "Choose EU, us or 7."),
        ({"required": True}, ..., "Fill this in."),
        ({"required": True}, "  ", "Fill this in."),
        ({"required": True, "default": "all"}, "", "Fill this in."),
        (INTEGER | {"default": 5}, "", "Its default is 5."),
        ({"pattern": "a|b"}, "ab", "must match"),
        ({"pattern": "[0-9]+"}, "42\n", "must match"),
        ({"pattern": "(a+)+b"}, "a" * 10_000, "must match"),
        ({}, "a" * 10_001, "at most 10,000"),
        ({}, "a\0", "NUL"),
        ({}, ["a"], "not a list"),
    ],
)
def test_a_wrong_value_is_refused_beside_its_field(definition, given, says):
    with pytest.raises(Invalid) as refusal:
        value_for(definition, given)
    assert says in refusal.value.fields["parameters.P"]


@pytest.mark.parametrize(
    ("definition", "says"),
    [
        ({"name": "ROTA_DATE"}, "Rota's own"),
        ({"type": "choice"}, "has choices"),
        ({"choices": ["a"]}, "has choices"),
        (CHOICE | {"default": "asia"}, "default: Choose"),
        (INTEGER | {"default": "x"}, "whole number"),
        (INTEGER | {"min": 2, "max": 1}, "more than its max"),
        (INTEGER | {"pattern": "1"}, "Only text"),
        ({"min": 1}, "has a range"),
        ({"pattern": "a)|(b"}, "regular expression"),
        ({"pattern": "(?=a)"}, "regular expression"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(definition, says):
    with pytest.raises(Invalid, match=says):
        parse(Parameter, {"name": "P", **definition})


@pytest.mark.parametrize("typo", ["CUSTOMERID", "customer_id", "CUSTOMER-ID", "CUSTOMER"])
def test_a_misspelt_name_gets_one_message_with_the_near_one(typo):
    declared = {"CUSTOMER_ID": Parameter(name="CUSTOMER_ID", required=True)}
    with pytest.raises(Invalid) as refusal:
        parameters.check(declared, {typo: 42})
    assert refusal.value.message == f"{typo}: There is no such parameter. Did you mean CUSTOMER_ID?"


@pytest.mark.parametrize(
    ("rules", "field", "says"),
    [
        ({"type": "choice"}, "choices", "has choices"),
        (INTEGER | {"min": 2, "max": 1}, "max", "more than its max"),
        (INTEGER | {"min": 2, "default": 1}, "default", "2 or more"),
        (INTEGER | {"pattern": "a"}, "pattern", "Only text"),
        ({"pattern": r"\p{L}{1,2000}"}, "pattern", "repeats too much"),
    ],
)
def test_a_mistake_in_a_definition_names_its_field(rules, field, says):
    with pytest.raises(Invalid) as refusal:
        parse(Parameter, {"name": "A", **rules})
    assert says in refusal.value.fields[field]
