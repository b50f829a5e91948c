# Writes the fields of the compiler's option dataclasses from the tables that C++ uses, so that type checkers see them.

set(python_Flag "bool")
set(python_Number "int")
set(python_Text "str")
set(python_Path "str | PathLike[str]")
set(python_Numbers "int | Sequence[int]")
set(python_Texts "str | Sequence[str]")
set(python_Macros "str | Sequence[str | tuple[str, str]] | dict[str, str | int]")
set(python_Paths "str | PathLike[str] | Sequence[str | PathLike[str]]")
set(python_Sources "Sequence[tuple[str, str | bytes | bytearray]]")
set(Program_name "\"default_program\"")
set(Linker_name "\"<default linker>\"")

set(text [[
"""Generated from the tables of options in include/cupola/compiler."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
]])
foreach(class Program Linker)
  string(TOLOWER ${class} stem)
  set(table ${PROJECT_SOURCE_DIR}/include/cupola/compiler/${stem}_options.inc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(READ ${table} rows)
  string(REGEX MATCHALL "\nCUPOLA_OPTION\\([a-z0-9_]+, [A-Za-z]+" rows "${rows}")
  string(APPEND text "\n\n@dataclass\nclass ${class}Fields:\n")
  foreach(row IN LISTS rows)
    string(REGEX MATCH "\\((.+), (.+)" row "${row}")
    set(default None)
    if(CMAKE_MATCH_1 STREQUAL "name")
      set(default "${${class}_name}")
    endif()
    string(APPEND text "    ${CMAKE_MATCH_1}: ${python_${CMAKE_MATCH_2}} | None = ${default}\n")
  endforeach()
endforeach()

file(CONFIGURE OUTPUT ${CUPOLA_PACKAGE_DIR}/core/_option_fields.py CONTENT "${text}" @ONLY)
if(CUPOLA_IN_WHEEL)
  install(FILES ${CUPOLA_PACKAGE_DIR}/core/_option_fields.py DESTINATION cupola/core)
endif()
