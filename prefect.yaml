# For a Prefect server of your own; `senone up` needs none of this. With Senone installed where the worker runs:
#
#   prefect worker start --pool senone --type process
#   prefect deploy --all
#
# Then give each scheduled deployment its data and set `active: true`, here or in the UI. Use absolute paths:
# a relative one is taken from the home folder of the worker's user. To adapt a finished model instead of training
# anew, add the parameter `recipe: {adapt: {model: PATH}}`.
name: senone

pull: []  # The flows are installed, so there is nothing to fetch.

deployments:
  - name: on-demand
    entrypoint: flows.train.train
    work_pool: {name: senone}

  - name: once
    entrypoint: flows.nightly.nightly
    work_pool: {name: senone}

  - name: nightly
    entrypoint: flows.nightly.nightly
    work_pool: {name: senone}
    concurrency_limit: 1
    parameters: {corpus: ""}
    schedules:
      - {cron: "0 2 * * *", active: false}

  - name: new-audio
    entrypoint: flows.inbox.transcribe_folder
    work_pool: {name: senone}
    concurrency_limit: 1
    parameters: {folder: ""}
    schedules:
      - {cron: "*/10 * * * *", active: false}

  - name: weekly
    entrypoint: flows.clean_up.clean_up
    work_pool: {name: senone}
    concurrency_limit: 1
    schedules:
      - {cron: "0 12 * * 0", active: false}
