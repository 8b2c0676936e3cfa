#!/usr/bin/env bash
if [ "$(cat /app/answer.txt)" = 2 ]; then reward=1; else reward=0; fi
echo "$reward" > /logs/verifier/reward.txt
