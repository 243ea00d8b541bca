"""Tells SQLAlchemy's suite what sqlmr can do, and prepares each connection for it."""

import re

import pytest
from sqlalchemy import event
from sqlalchemy.testing import exclusions, provision
from sqlalchemy.testing.requirements import SuiteRequirements

# The suite leaves these out unless a dialect asks for them.
SUPPORTED = """
    aggregate_order_by array_type autocommit boolean_col_expressions check_constraint_reflection
    column_collation_reflection create_or_replace_view create_table_as create_temp_table_as ctes ctes_on_dml
    ctes_with_update_delete ctes_with_values date_historic datetime_historic datetime_interval datetime_literals
    datetime_timezone delete_from except_ expression_server_defaults fetch_first fetch_no_order_by fetch_percent
    fetch_ties fetch_offset_with_options float_or_double_precision_behaves_generically has_temp_table
    index_ddl_if_exists indexes_check_column_order infinity_floats inline_check_constraint_reflection intersect
    isolation_level json_type legacy_unconditional_json_extract mod_operator_as_percent_sign
    nullsordering nvarchar_types order_by_label_with_expression percent_schema_names
    precision_numerics_enotation_small precision_numerics_many_significant_digits
    precision_numerics_retains_significant_digits reflects_pk_names regexp_match regexp_replace schema_create_delete
    server_defaults skip_autocommit_rollback supports_bitwise_and supports_bitwise_not supports_bitwise_or
    supports_bitwise_shift supports_bitwise_xor table_ddl_if_exists table_value_constructor temp_table_names
    temporary_views time_timezone timestamp_microseconds tuple_in unicode_ddl update_from uuid_data_type views
    window_functions window_range window_range_numeric window_range_non_numeric
    datetime_timezone_historic default_schema_name_switch
"""
# And these it runs unless a dialect declines.
UNSUPPORTED = """
    foreign_keys foreign_key_constraint_reflection self_referential_foreign_keys on_update_cascade
    independent_connections
"""

# The tests that fail for a reason that no requirement expresses, as patterns of their ids. Each must still fail.
DIFFERENCES = {
    "test_string_length_reflection|test_reflect_table_temp_table": "A VARCHAR has no length.",
    r"test_truediv_divisor\[numeric_many_decimals": "Dividing decimals gives a DOUBLE.",
    r"test_(index|path)_typed_(access|comparison)\[_decimal1": "A fraction in JSON is a DOUBLE.",
    "test_autoclose_on_insert_implicit_returning": "The dialect numbers rows itself, so no key has to be returned.",
    "test_dialect_autocommit_is_restored": "A second engine without a folder does not have the first one's tables.",
    "test_dialect_user_setting_is_restored": "There is only one isolation level besides AUTOCOMMIT.",
}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for pattern, reason in DIFFERENCES.items():
            if re.match(pattern, item.name):
                item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


SCHEMAS = "CREATE SCHEMA IF NOT EXISTS test_schema; CREATE SCHEMA IF NOT EXISTS test_schema_2"

Requirements = type(
    "Requirements",
    (SuiteRequirements,),
    {
        **{name: property(lambda self: exclusions.open()) for name in SUPPORTED.split()},
        **{name: property(lambda self: exclusions.closed()) for name in UNSUPPORTED.split()},
        "get_order_by_collation": lambda self, config: "nocase",
        "get_isolation_levels": lambda self, config: {
            "default": "REPEATABLE READ",
            "supported": ["REPEATABLE READ", "AUTOCOMMIT"],
        },
    },
)


@provision.post_configure_testing_engine.for_db("sqlmr")
def create_schemas(url, engine, options, scope):
    event.listen(engine, "connect", lambda connection, _: connection.sql(SCHEMAS))


@provision.set_default_schema_on_connection.for_db("sqlmr")
def use_schema(config, connection, schema):
    connection.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}; USE {schema}")


@provision.temp_table_keyword_args.for_db("sqlmr")
def temporary(config, engine):
    return {"prefixes": ["TEMP"]}
