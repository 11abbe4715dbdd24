# Keep what FetchContent downloads by a hash or a commit, and note all that it fetches for the SBOM.
#
# A dependency provider could not do this: `FetchContent_Populate` never asks one, and a project may have its own.
# So this file watches a variable that every population reads, and edits the arguments that it finds there. Only the
# download's address changes. CMake still checks, unpacks and patches a fresh copy, in the folder that the project chose.
#
# The toolchain file sets WHEELYARD_DOWNLOADS and WHEELYARD_KEEP_NOTICES.

include_guard(GLOBAL)
if(CMAKE_VERSION VERSION_LESS 3.19)
  return()
endif()
cmake_policy(VERSION 3.19...3.29)

# This macro runs within the function of FetchContent that is about to download. `contentName` and `ARG_*` are its variables.
macro(_wheelyard_on_access variable access)
  if("${access}" STREQUAL "READ_ACCESS" AND DEFINED contentName AND NOT DEFINED _wheelyard_populate)
    set(_wheelyard_populate "${CMAKE_CURRENT_FUNCTION}")
    _wheelyard_before_population()
  endif()
endmacro()

function(_wheelyard_before_population)
  # The arguments are edited as text, since list commands would lose empty values and escaped semicolons.
  set(arguments ";${ARG_UNPARSED_ARGUMENTS};")
  cmake_parse_arguments(given ""
    "URL;URL_HASH;URL_MD5;DOWNLOAD_DIR;DOWNLOAD_NAME;GIT_REPOSITORY;GIT_TAG;GIT_SHALLOW;GIT_REMOTE_NAME;GIT_SUBMODULES_RECURSE"
    "GIT_SUBMODULES;GIT_CONFIG;UPDATE_COMMAND;PATCH_COMMAND"
    ${ARG_UNPARSED_ARGUMENTS})
  if(NOT arguments MATCHES ";(URL|[A-Z]+_REPOSITORY|DOWNLOAD_COMMAND);[^;]")
    return() # the content is a folder that is there already
  endif()
  if(given_URL_MD5 AND NOT given_URL_HASH)
    set(given_URL_HASH "MD5=${given_URL_MD5}")
  endif()
  string(REGEX REPLACE "[?#].*" "" address "${given_URL}")
  get_filename_component(file_name "${address}" NAME)
  _wheelyard_note_after_configuring()

  if(arguments MATCHES ";DOWNLOAD_COMMAND;")
    return()
  elseif(given_GIT_REPOSITORY)
    _wheelyard_use_kept_clone()
  else()
    _wheelyard_use_kept_archive()
  endif()
  string(REGEX REPLACE "^;(.*);$" "\\1" arguments "${arguments}")
  set(ARG_UNPARSED_ARGUMENTS "${arguments}" PARENT_SCOPE)
endfunction()

function(_wheelyard_note_after_configuring)
  get_filename_component(folder "${ARG_SOURCE_DIR}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  set(command "")
  foreach(word IN LISTS WHEELYARD_KEEP_NOTICES ITEMS "${contentName}" "${folder}" "${given_GIT_TAG}${file_name}" "${given_URL_HASH}")
    string(APPEND command " [==[${word}]==]")
  endforeach()
  cmake_language(EVAL CODE "cmake_language(DEFER DIRECTORY [==[${CMAKE_SOURCE_DIR}]==]
    CALL execute_process COMMAND ${command} COMMAND_ERROR_IS_FATAL ANY)")
endfunction()

# Download an archive that has a hash, unless it is kept already, and point `arguments` at the kept file.
function(_wheelyard_use_kept_archive)
  if(NOT given_URL MATCHES "^[a-z]+://" OR NOT given_URL_HASH MATCHES "^([A-Z0-9_]+)=([0-9A-Fa-f]+)$")
    return()
  endif()
  set(algorithm "${CMAKE_MATCH_1}")
  string(TOLOWER "${CMAKE_MATCH_2}" hash)
  set(kept "${WHEELYARD_DOWNLOADS}/${hash}.tar") # CMake wants such a suffix, and then goes by the content
  file(LOCK "${kept}.lock" GUARD FUNCTION RESULT_VARIABLE not_locked)
  if(not_locked) # a confined hook may not write there
    return()
  endif()

  _wheelyard_hash(found "${algorithm}" "${kept}")
  if(NOT found STREQUAL hash)
    _wheelyard_download(scratch "DOWNLOAD_NO_EXTRACT TRUE DOWNLOAD_NAME archive")
    _wheelyard_copy("${scratch}/content/archive" "${kept}")
    file(REMOVE_RECURSE "${scratch}")
  endif()

  if(ARG_DOWNLOAD_NO_EXTRACT)
    _wheelyard_copy_as_downloaded(kept)
  endif()
  _wheelyard_ignore(URL)
  set(arguments "${arguments}URL;${kept};" PARENT_SCOPE)
endfunction()

# Replace a path by that of a copy. A file that is not unpacked must have its own name, and the project may change it.
function(_wheelyard_copy_as_downloaded path_variable)
  set(folder "${CMAKE_BINARY_DIR}/CMakeFiles/wheelyard-${contentName}")
  if(given_DOWNLOAD_DIR)
    get_filename_component(folder "${given_DOWNLOAD_DIR}" ABSOLUTE BASE_DIR "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  if(given_DOWNLOAD_NAME)
    set(file_name "${given_DOWNLOAD_NAME}")
  endif()
  _wheelyard_copy("${${path_variable}}" "${folder}/${file_name}")
  set(${path_variable} "${folder}/${file_name}" PARENT_SCOPE)
endfunction()

# Clone a commit into an archive, unless that is kept already, and point `arguments` at the archive.
function(_wheelyard_use_kept_clone)
  string(LENGTH "${given_GIT_TAG}" length)
  # A branch or a tag can move. GIT_CONFIG is saved in the clone, and may hold a token.
  if(NOT given_GIT_TAG MATCHES "^[0-9a-f]+$" OR NOT length MATCHES "^(40|64)$" OR given_GIT_CONFIG)
    return()
  endif()
  _wheelyard_clone_key(key)
  set(kept "${WHEELYARD_DOWNLOADS}/${key}.tar")
  file(LOCK "${kept}.lock" GUARD FUNCTION RESULT_VARIABLE not_locked)
  if(not_locked)
    return()
  endif()

  _wheelyard_hash(hash SHA256 "${kept}")
  if(NOT EXISTS "${kept}.${hash}") # this empty file shows that the archive is whole
    _wheelyard_download(scratch "")
    _wheelyard_forget_logins("${scratch}/content/.git")
    execute_process(COMMAND "${CMAKE_COMMAND}" -E tar cf "${kept}" --format=pax content
      WORKING_DIRECTORY "${scratch}" COMMAND_ERROR_IS_FATAL ANY)
    file(REMOVE_RECURSE "${scratch}")
    _wheelyard_hash(hash SHA256 "${kept}")
    file(TOUCH "${kept}.${hash}")
  endif()

  _wheelyard_ignore(GIT_REPOSITORY URL URL_HASH DOWNLOAD_EXTRACT_TIMESTAMP)
  string(APPEND arguments "URL;${kept};URL_HASH;SHA256=${hash};")
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.24)
    string(APPEND arguments "DOWNLOAD_EXTRACT_TIMESTAMP;FALSE;") # a clone's files are new
  endif()
  set(arguments "${arguments}" PARENT_SCOPE)
endfunction()

# Hash all that decides a clone's files.
function(_wheelyard_clone_key result)
  _wheelyard_without_logins(repository "${given_GIT_REPOSITORY}")
  string(REGEX MATCH ";GIT_SUBMODULES;;" no_submodules "${arguments}")
  execute_process(COMMAND git config --get-regexp "^(core[.](autocrlf|eol|symlinks)|filter[.].*)$"
    WORKING_DIRECTORY "${WHEELYARD_DOWNLOADS}" OUTPUT_VARIABLE git_settings ERROR_QUIET)
  string(SHA256 key "${repository} ${given_GIT_TAG} ${given_GIT_SHALLOW} ${given_GIT_REMOTE_NAME}
    ${no_submodules} ${given_GIT_SUBMODULES} ${given_GIT_SUBMODULES_RECURSE} ${CMAKE_HOST_WIN32} ${git_settings}")
  string(SUBSTRING "${key}" 0 32 key)
  set(${result} "${key}" PARENT_SCOPE)
endfunction()

# Let CMake fetch the content, unpatched, with the project's own logins and TLS settings. It ends up in `${result}/content`.
function(_wheelyard_download result options)
  set(scratch "${CMAKE_BINARY_DIR}/CMakeFiles/wheelyard")
  file(REMOVE_RECURSE "${scratch}")
  _wheelyard_ignore(PATCH_COMMAND UPDATE_COMMAND DOWNLOAD_DIR DOWNLOAD_NAME DOWNLOAD_EXTRACT_TIMESTAMP)
  string(REGEX REPLACE "^;(.*);$" "\\1" arguments "${arguments}")
  set(quoted "")
  foreach(word IN LISTS arguments)
    string(APPEND quoted " [==[${word}]==]")
  endforeach()
  cmake_language(EVAL CODE "${_wheelyard_populate}([==[${contentName}-once]==] QUIET SUBBUILD_DIR [==[${scratch}]==]
    SOURCE_DIR [==[${scratch}/content]==] BINARY_DIR [==[${scratch}/build]==] ${quoted} ${options})")
  set(${result} "${scratch}" PARENT_SCOPE)
endfunction()

# Turn some keywords of `arguments` into one that FetchContent has no use for. Their values then need no parsing.
function(_wheelyard_ignore)
  foreach(keyword IN LISTS ARGN)
    string(REPLACE ";${keyword};" ";CMAKE_ARGS;" arguments "${arguments}")
  endforeach()
  set(arguments "${arguments}" PARENT_SCOPE)
endfunction()

function(_wheelyard_copy origin target)
  execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${origin}" "${target}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(_wheelyard_hash result algorithm path)
  set(hash "missing")
  if(EXISTS "${path}")
    file(${algorithm} "${path}" hash)
  endif()
  set(${result} "${hash}" PARENT_SCOPE)
endfunction()

# Take passwords out of the addresses that a clone and its submodules remember.
function(_wheelyard_forget_logins git_folder)
  file(GLOB_RECURSE settings_files "${git_folder}/config")
  foreach(path IN LISTS settings_files)
    file(READ "${path}" text)
    _wheelyard_without_logins(text "${text}")
    file(WRITE "${path}" "${text}")
  endforeach()
endfunction()

function(_wheelyard_without_logins result text)
  string(REGEX REPLACE "(https?://)[^/\n]*@" "\\1" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

variable_watch(ARG_SUBBUILD_DIR _wheelyard_on_access)
