# docker compose up --scale worker=8. See docs/compose.md.
name: itcq

x-itcq: &itcq
  build:
    context: .
    args:
      PACKAGES: ${ITCQ_PACKAGES:-}
  init: true # Reaps the processes of tasks that were killed.
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    # SQLite needs a named volume: a folder shared with Docker's virtual machine has no safe locks.
    - data:/data
    - cache:/cache # CmdStan, and compiled code
    - ${ITCQ_FOLDER:-./examples}:/study:ro

services:
  init:
    <<: *itcq
    command: init ${ITCQ_STUDIES:-}

  worker:
    <<: *itcq
    command: work
    depends_on:
      init:
        condition: service_completed_successfully

  report:
    <<: *itcq
    # It works beside the others until no task is left, so it reports even if they all crash.
    command: run -j 1 ${ITCQ_STUDIES:-}
    depends_on:
      init:
        condition: service_completed_successfully

volumes:
  data:
  cache:
