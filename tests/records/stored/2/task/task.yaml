instruction: Write the number after the one in `start` to `answer`.
gates:
  - name: written
    command: |
      test -s answer && passed=true || passed=false
      echo '{"cases": [{"name": "answer", "passed": '$passed'}]}' > $HARNESS_REPORT
      $passed
grade:
  command: cmp answer /heldout/expected && test -f draft
