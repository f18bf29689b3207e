"""Replacing a view on PostgreSQL without harming the grants on it, or the views that users built on it.

PostgreSQL can change a view in place only by adding columns at its end, and cannot drop one that is in use.
So the old view is renamed, and what rests on it follows. It is kept up to date for as long as it is used.
"""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.sql import SQL, Composable, Identifier

Cursor = psycopg.Cursor[Any]

_OWNER = "SELECT oid, pg_get_userbyid(relowner) FROM pg_class WHERE oid = to_regclass(quote_ident(%s))"
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = to_regclass(quote_ident(%s)) AND attnum > 0 ORDER BY attnum"""
_GRANTS = """
    SELECT name, privilege_type, pg_get_userbyid(nullif(grantee, 0)), is_grantable
    FROM (SELECT NULL AS name, relacl AS acl FROM pg_class WHERE oid = %(view)s
          UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = %(view)s) AS lists,
         aclexplode(acl)"""
_EARLIER = "SELECT viewname FROM pg_views WHERE schemaname = current_schema() AND starts_with(viewname, %s)"

log = logging.getLogger("itcq")


def replace_view(cursor: Cursor, name: str, columns: Sequence[str], query: str) -> None:
    view, names = Identifier(name), SQL(", ").join(map(Identifier, columns))
    if old := cursor.execute(_OWNER, [name]).fetchone():
        old_id, owner = old
        renamed = Identifier(f"{_prefix(name)}{old_id}")
        cursor.execute(SQL("ALTER VIEW {} RENAME TO {}").format(view, renamed))
    cursor.execute(SQL("CREATE VIEW {} ({}) AS {}").format(view, names, SQL(query)))
    if not old:
        return
    cursor.execute(SQL("ALTER VIEW {} OWNER TO {}").format(view, Identifier(owner)))
    _copy_grants(cursor, old_id, view, columns)
    for earlier in _earlier_views(cursor, name):
        try:
            with cursor.connection.transaction():
                cursor.execute(SQL("DROP VIEW {}").format(Identifier(earlier)))
        except psycopg.errors.DependentObjectsStillExist:
            _update(cursor, earlier, name, SQL("({}) AS latest ({})").format(SQL(query), names))


def drop_view(cursor: Cursor, name: str) -> None:
    for view in (name, *_earlier_views(cursor, name)):
        cursor.execute(SQL("DROP VIEW IF EXISTS {}").format(Identifier(view)))


def _prefix(name: str) -> str:
    return f"itcq_earlier_{hashlib.sha256(name.encode()).hexdigest()[:16]}_"


def _earlier_views(cursor: Cursor, name: str) -> list[str]:
    return [view for (view,) in cursor.execute(_EARLIER, [_prefix(name)]).fetchall()]


def _copy_grants(cursor: Cursor, old_id: int, view: Identifier, columns: Sequence[str]) -> None:
    for column, privilege, role, may_pass_on in cursor.execute(_GRANTS, {"view": old_id}).fetchall():
        if column is None or column in columns:
            grant = SQL("GRANT {} {} ON {} TO {} {}").format(
                SQL(privilege),
                SQL("({})").format(Identifier(column)) if column else SQL(""),
                view,
                Identifier(role) if role else SQL("PUBLIC"),
                SQL("WITH GRANT OPTION" if may_pass_on else ""),
            )
            cursor.execute(grant)


def _update(cursor: Cursor, earlier: str, name: str, source: Composable) -> None:
    """Make an earlier view show the rows of the view `name`, in the columns and types that it has."""
    types = dict(cursor.execute(_COLUMNS, [name]).fetchall())
    values = []
    for column, old_type in cursor.execute(_COLUMNS, [earlier]).fetchall():
        if column not in types:
            value = "CAST(NULL AS {type})"
        elif types[column] == old_type:
            value = "{column}"
        else:
            # By way of text, a value that does not fit is an error. A direct cast would round it.
            value = "CAST(CAST({column} AS TEXT) AS {type})"
            log.warning("%s.%s is now %s. Make your views that use it again.", name, column, types[column])
        values.append(SQL(value + " AS {column}").format(column=Identifier(column), type=SQL(old_type)))
    statement = SQL("CREATE OR REPLACE VIEW {} AS SELECT {} FROM {}")
    cursor.execute(statement.format(Identifier(earlier), SQL(", ").join(values), source))
