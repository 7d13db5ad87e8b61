# The usual GNU Radio install. The module is pure Python, so it needs no compiler or headers.
cmake_minimum_required(VERSION 3.16)

file(READ pyproject.toml PYPROJECT)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pyproject.toml)
string(REGEX MATCH "\nversion = \"([^\"]+)\"" _ "${PYPROJECT}")
project(gr-jamdetect VERSION ${CMAKE_MATCH_1} LANGUAGES NONE)

option(CHECK_DEPENDENCIES "Reject a Python that lacks GNU Radio or a library" ON)

# The default python3 often lacks GNU Radio.
if(NOT Python3_EXECUTABLE)
    string(REPLACE ":" ";" directories "$ENV{PATH}:/usr/bin")
    foreach(directory IN LISTS directories)
        execute_process(COMMAND ${directory}/python3 -c "from gnuradio import gr"
            RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
        if(NOT failed)
            set(Python3_EXECUTABLE ${directory}/python3 CACHE FILEPATH "The Python of GNU Radio")
            break()
        endif()
    endforeach()
endif()
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

function(evaluate_python output_variable code)
    execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys, sysconfig; print(${code})"
        OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE)
    set(${output_variable} "${output}" PARENT_SCOPE)
endfunction()

if(CHECK_DEPENDENCIES)
    execute_process(
        COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/check_dependencies.py
            ${PROJECT_SOURCE_DIR}/pyproject.toml
        RESULT_VARIABLE failed ERROR_VARIABLE error_message)
    if(failed)
        message(FATAL_ERROR "${error_message}")
    endif()
endif()

# By default, install where this Python looks: its environment, or /usr/local on Debian.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
    evaluate_python(prefix "sysconfig.get_path('data')")
    set(CMAKE_INSTALL_PREFIX ${prefix} CACHE PATH "Where to install" FORCE)
endif()
if(NOT GR_PYTHON_DIR)
    evaluate_python(packages "sysconfig.get_path('purelib')")
    evaluate_python(prefix "sysconfig.get_path('data')")
    file(RELATIVE_PATH GR_PYTHON_DIR ${prefix} ${packages})
endif()
get_filename_component(PACKAGES ${GR_PYTHON_DIR} ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
message(STATUS "Python packages go to ${PACKAGES}")

configure_file(cmake/jamdetect.in jamdetect @ONLY)
file(WRITE ${PROJECT_BINARY_DIR}/METADATA
    "Metadata-Version: 2.1\nName: gnuradio-jamdetect\nVersion: ${PROJECT_VERSION}\n")

install(DIRECTORY python/jamdetect python/gnuradio DESTINATION ${GR_PYTHON_DIR}
    PATTERN __pycache__ EXCLUDE PATTERN __init__.pyi EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/METADATA
    DESTINATION ${GR_PYTHON_DIR}/gnuradio_jamdetect-${PROJECT_VERSION}.dist-info)
install(PROGRAMS ${PROJECT_BINARY_DIR}/jamdetect DESTINATION bin)
install(DIRECTORY grc/ DESTINATION share/gnuradio/grc/blocks)
install(DIRECTORY examples/ apps/ DESTINATION share/gnuradio/examples/jamdetect
    PATTERN __pycache__ EXCLUDE)
add_custom_target(uninstall COMMAND ${CMAKE_COMMAND} -DPACKAGES=${PACKAGES}
    -DEXAMPLES=${CMAKE_INSTALL_PREFIX}/share/gnuradio/examples/jamdetect
    -DVERSION=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/uninstall.cmake)

# These need only what the module itself needs. `./run test` is the whole suite.
enable_testing()
add_test(NAME simulate COMMAND ${Python3_EXECUTABLE} -m jamdetect simulate quad -o scene --force)
add_test(NAME detect
    COMMAND ${Python3_EXECUTABLE} -m jamdetect detect scene.sigmf-meta --train 1 --expect jammed)
add_test(NAME flowgraph
    COMMAND ${Python3_EXECUTABLE} ${PROJECT_SOURCE_DIR}/apps/replay_recording.py scene.sigmf-meta)
set_tests_properties(simulate detect flowgraph PROPERTIES
    ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/python:$ENV{PYTHONPATH}")
set_tests_properties(simulate PROPERTIES FIXTURES_SETUP scene)
set_tests_properties(detect flowgraph PROPERTIES FIXTURES_REQUIRED scene)
set_tests_properties(flowgraph PROPERTIES PASS_REGULAR_EXPRESSION "Verdict: jammed")
