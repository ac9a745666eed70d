import { absent } from "../../../shared/domain/evidence.ts";
import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { objectField } from "../../../shared/domain/facts/object-field.ts";
import { all, read, readList } from "../../../shared/domain/inquiry.ts";
import { HANDS_OFF, optsOut, type StandDown } from "../../../shared/domain/stand-down.ts";
import { replaceMachine } from "../../../shared/domain/steps/machines.ts";
import { describeSubject } from "../../../shared/domain/target.ts";

export const handsOffStandDown: StandDown = {
  name: `the ${HANDS_OFF} annotation`,
  alsoStops: ["harmless", "automatic-undo", "requested-undo"],
  *check({ remaining, nodes: names }) {
    const listed = names.length > 0 ? yield* readList(nodes()) : [];
    const node = listed.find(
      ({ metadata }) => names.includes(metadata.name) && optsOut(metadata.annotations[HANDS_OFF]),
    );
    if (node) return `node ${node.metadata.name} has the annotation ${HANDS_OFF}`;

    // A Machine may be kept in another cluster, so its mark is read with the other stand-downs for Machines.
    const objects = remaining.flatMap(({ action, object }) =>
      object?.uid === undefined || action === replaceMachine.action ? [] : object,
    );
    const marks = yield* all(
      objects.map((object) => read(objectField({ object, path: ["metadata", "annotations", HANDS_OFF] }))),
    );
    const marked = objects[marks.findIndex((mark) => mark !== absent && optsOut(mark.value))];
    return marked && `${describeSubject(marked)} has the annotation ${HANDS_OFF}`;
  },
};
