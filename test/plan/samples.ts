const FENCE = '```';

/** One small plan in each dialect, with the traps that its tool is known to set. */
export const SAMPLES = {
  'spec-kit': `---
description: Tasks for the seed library
---
# Tasks: Seed library

**Total Tasks**: 99

## Phase 1: Setup

- [X] T001 Make the package in pyproject.toml
- [ ] T002 [P] Add the linter, which depends on ruff 0.4
- [ ] T003 [P] Add the formatter in \`tools/format.sh:10-12\`

## Phase 2: User Story 1 - Borrow seeds

- [ ] T004 [P] [US1] Model a packet in src/packet.py
- [ ] T005 [P] [US1] Validate a packet in src/packet.py
- [ ] LINT-001 Quieten the linter

## Phase 3: User Story 2 - Return seeds

- [ ] T007 [US2] Model a return (depends on T002–T003, T006)

## Phase 4: User Story 3 - Remind

- [ ] T008 [US3] Send reminders

## Phase 5: Polish

- [ ] T009 Manually verify the labels on paper
- [ ] T010 Write the guide

## Dependencies

- **User Story 1**: Can start after Setup
- **User Story 2**: Can start after Setup. No dependency on US1
- **User Story 3**: Depends on US1

${FENCE}
- [ ] T004 An example
${FENCE}

## Quality Gates

- [ ] The suite is green

## Notes

- [P] means that a task may run beside others
`,
  kiro: `# Implementation Plan

- [x] 1. Lay out the project
  - _Requirements: 3.1_
- [ ] 2. Tides
  - Heights are in metres.
  - [ ] 2.1 Parse the almanac
    - _Requirements: 3.2_
  - [ ]* 2.2 Fuzz the parser
  - [ ] 2.3 Interpolate
- [x] 3. Charts
- [ ] 3.1 Draw the curve
-
- [~] 3.1 Draw the axes
- [ ] 4. Checkpoint - ask the user if anything is unclear
`,
  superpowers: `# Kiln timer Implementation Plan

**Goal:** Stop the timer drifting.

## Chunk 1: Drift

### Task 1: Show the drift

**Files:**
- Test: \`test/timer.test.ts:20-31\`

- [ ] **Step 1: Add the case**

${FENCE}markdown
### Task 9: Quoted
${FENCE}sh
make
${FENCE}
- [ ] quoted too
${FENCE}

- [ ] **Step 2: Run it**

Expected: FAIL

### Task 2: Cure the drift

**Files:**
- Modify: [timer](src/timer.ts#L4)

- [x] **Step 1: Write a failing test**
- [ ] **Step 2: Run it**

Expected: PASS

### Task 3: Note it

- [x] **Step 1: Add a line**

## Closing

- [ ] 4.1 Someone has read it
`,
  openspec: `# Tasks

## 1. Storage
- [x] 1.1 Add the column
  - [ ] 1.1.1 Fill it for old rows
+ [ ] **1.2** Index it

## 2. Screens
1. [ ] 2.1 Show it

## 3. Afterwards (out of scope)
- [ ] 3.1 Export it
`,
  cursor: `---
name: Ferry times
overview: "Show: the next ferry"
todos:
  - id: feed
    content: Read the feed
    status: completed
  - id: board
    content: "Draw the board: départs in src/board.ts"
    status: "pending"
    dependencies:
      - feed
      - gone
  - id: bell
    content: Optionally ring a bell
    status: pending
  - { id: clock, content: Show a 🕰, status: in_progress }
isProject: false
---

# Ferry times

## Definition of Done

- [ ] The board is right
`,
  'plan-mode': `# Plan: Quiet hours

## Changes

### 1. [src/hours.ts](src/hours.ts#L3-L9)

Add the range.

### 2. Settings page

**File:** \`web/settings.vue\`

## Verification

### 1. Run the suite

| # | Remark | Status |
|---|---|---|
| 1 | Naming | ✅ |
`,
  execplan: `# Move the archive

## Progress

- [x] (2031-04-02 09:00Z) Count the boxes.
- [ ] (2031-04-02 10:00Z) Copy the scans (completed: maps; remaining: letters).
- [ ] Drop the old share.

## Decision Log

Nothing so far.

## Plan of Work

### Milestone 1: Copy

- [ ] Copy them

### Milestone 2: Drop
`,
  ralph: `# PRD: Allotments

## 1. Purpose

Share out the plots.

## Plots

- [ ] List the plots
  - [ ] Sorted by size
- [ ] Assign a plot

**Acceptance criteria:**

- [ ] No plot has two holders
`,
  headings: `# Choir rota

## Fase 1

### C-1: Cargar las voces

Criterios de aceptación:

- [x] Hay cuatro

### C-2: Repartir los solos

Criterios de aceptación:

- [ ] Nadie repite
`,
  table: `# 灯塔

| 编号 | 任务 | 依赖 | 状态 |
|---|---|---|---|
| L-01 | 换灯泡 | — | 已完成 |
| L-02 | 擦镜片 \\| 玻璃 | L-01 | 待办（等天晴） |
| L-03 | 刷墙 | 无 | blocked: no paint |
| L-04 | 试灯 | L-01 to L-03、X-9 | |
| L-05 | 写日志 | all | doing |

### L-02 擦镜片

用软布。
`,
  checklist: `# Shed

## Floor

- [ ] Sweep
- [ ] Sweep
- [ ] Should we paint it?

## Roof

1. [ ] Strip the felt
2. [ ] Lay new felt
`,
  todo: `# TODO

- oil the hinge
- label the jars
  - jam first

# PENDING

- buy a ladder

# DONE

- mend the gate
`,
  document: `# Rename the boat

Change the name wherever it is shown.
`,
} as const;
