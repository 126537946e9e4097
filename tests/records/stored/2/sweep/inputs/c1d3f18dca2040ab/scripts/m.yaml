usage: {input: 80, output: 20}
scenes:
  - round: 1
    turns: [{shell: "echo $(($(cat start) + 1)) | tee draft ~/note"}]
  - round: 2
    turns: [{shell: cp ~/note answer}]
